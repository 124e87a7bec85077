// Merges reports, and finds what has changed between two.
#include "absl/strings/ascii.h"
#include "client/python/native/bindings.h"
#include "client/report/diff.h"
#include "client/report/merge.h"

namespace tensorcmp::python {
namespace {

struct WholeDiff : Message {
  const v1::Diff& get() const { return static_cast<const v1::Diff&>(*message); }

  std::string Write(std::string_view format) const {
    return OrRaise(std::ranges::find(DiffFormats(), format, &DiffFormat::name)->write(get(), {}));
  }
};

// Each source has a path, and the report itself unless that is to be read from there.
nb::object MergeReports(
    const std::vector<std::tuple<nb::bytes, std::optional<WholeReport>>>& sources,
    std::vector<std::string> jobs, std::vector<std::string> require, bool allow_copies) {
  Merger merger;
  for (const auto& [bytes, report] : sources) {
    OrRaise([&, path = PathOf(bytes)] {
      const WithoutGil released;
      return report ? merger.Add(path, WholeReportView(report->get())) : merger.AddFile(path);
    }());
  }
  Results results(Results::Storage::kInMemory);
  OrRaise([&] {
    const WithoutGil released;
    return merger.Finish({std::move(jobs), std::move(require), allow_copies}, results);
  }());
  return WrapReport(std::move(results.mutable_head()));
}

WholeDiff FindDiff(const WholeReport& before, const WholeReport& after, double drift) {
  return {{std::make_shared<const v1::Diff>(OrRaise([&] {
    const WithoutGil released;
    return DiffReports(WholeReportView(before.get()), WholeReportView(after.get()), drift);
  }()))}};
}

}  // namespace

void BindManyReports(nb::module_& module) {
  const auto text = [](const WholeDiff& self) {
    return std::string(absl::StripTrailingAsciiWhitespace(self.Write("text")));
  };
  nb::class_<WholeDiff, Message>(module, "Diff",
                                 "What has changed. It is true only if nothing has regressed.")
      .def("__bool__", [](const WholeDiff& self) { return !self.get().regressed(); })
      .def("__str__", text)
      .def("__repr__", text)
      .def("to_json", [](const WholeDiff& self) { return self.Write("json"); })
      .def("to_markdown", [](const WholeDiff& self) { return self.Write("markdown"); })
      .def("to_html", [](const WholeDiff& self) { return self.Write("html"); });
  module.attr("DEFAULT_DRIFT") = kDefaultDrift;
  module.def("merge", MergeReports);
  module.def("diff", FindDiff);
}

}  // namespace tensorcmp::python
