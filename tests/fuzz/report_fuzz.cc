// Any bytes are a saved report that is refused, or one that can be shown, merged and set beside
// itself.
#include "client/report/diff.h"
#include "client/report/merge.h"
#include "tests/fuzz/reports.h"

namespace tensorcmp {
namespace {

void Check(const Report& report) {
  CheckEveryForm(report);
  const WholeReportView view(report);
  if (const absl::StatusOr<v1::Diff> diff = DiffReports(view, view); diff.ok()) {
    if (diff->regressed()) abort();
    for (const DiffFormat& format : DiffFormats()) {
      if (format.write(*diff, {}).value().find('\x1b') != std::string::npos) abort();
    }
  }
  Merger merger;
  Results merged(Results::Storage::kInMemory);
  if (merger.Add("r.json", view).ok() && merger.Finish({}, merged).ok()) {
    if (merged.head().verdict() < report.verdict()) abort();
  }
}

}  // namespace
}  // namespace tensorcmp

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const auto report = tensorcmp::ParseJsonReport({reinterpret_cast<const char*>(data), size});
  if (report.ok()) tensorcmp::Check(*report);
  return 0;
}
