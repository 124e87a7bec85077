#include <map>
#include <set>

#include "absl/strings/str_join.h"
#include "base/text.h"
#include "client/report/phrases.h"
#include "client/report/table.h"
#include "client/report/writers.h"
#include "core/summary/figures.h"

namespace tensorcmp {
namespace {

using absl::StrCat;

// When a whole model fails, more details than this would push the table out of sight.
constexpr int kFailuresInDetail = 5;

std::string RoundedFigure(const v1::Summary& summary, std::string_view figure) {
  const std::optional<double> value = FindFigure(figure)->In(summary);
  return value ? NumberText(*value) : "";
}

// Shows atol only where it is derived from the data.
std::string AtolCell(const v1::Options& options) {
  return options.has_atol_rms() && options.has_atol() ? NumberText(options.atol()) : "";
}

void WriteOverview(const ReportView& report, TextStyle style, TextSink out) {
  std::set<int> warnings;
  std::set<std::string> fallbacks;
  const auto add_rows = [&](AddTableRow add) {
    report.ForEach([&](size_t, const v1::Summary& s) {
      add({VerdictText(s.verdict(), style), NameText(s), TypesText(s), ShapesText(s),
           s.has_mismatch_count() ? CountText(s.mismatch_count()) : "", AtolCell(s.options()),
           RoundedFigure(s, "worst"), RoundedFigure(s, "shareOfLimit"), RoundedFigure(s, "maxAbs"),
           RoundedFigure(s, "maxSteps"), RoundedFigure(s, "actualError"),
           RoundedFigure(s, "errorLimit"), RoundedFigure(s, "cosine"),
           RoundedFigure(s, "top1Agreement"), RoundedFigure(s, "meanKl"),
           absl::StrJoin(Remarks(s), ", ")});
      warnings.insert(s.warnings().begin(), s.warnings().end());
      fallbacks.insert(s.fallbacks().begin(), s.fallbacks().end());
    });
  };
  WriteTable(
      "llllrrrrrrrrrrrl",
      {"", "tensor", "type", "shape", "mismatches", "atol", "worst", "shareOfLimit", "maxAbs",
       "maxSteps", "actualError", "errorLimit", "cosine", "top1Agreement", "meanKl", "notes"},
      add_rows, [&](std::string_view line) { out(StrCat(line, "\n")); });
  for (const int warning : warnings) out(StrCat("warning: ", WarningText(warning), "\n"));
  for (const std::string& fallback : fallbacks)
    out(StrCat("fallback: ", Printable(fallback), "\n"));
}

void WriteFailures(const ReportView& report, TextStyle style, TextSink out) {
  int64_t failures = 0, left_out = 0;
  const auto highlights = FindHighlights(report);
  report.ForEach([&](size_t index, const v1::Summary& summary) {
    // For a pair with no figures, the table has already said all there is.
    const bool has_details = summary.has_error() || summary.has_element_count();
    if (summary.verdict() == v1::VERDICT_PASS || !has_details) return;
    const bool asked_for = summary.options().listing_case() != v1::Options::LISTING_NOT_SET;
    const bool is_highlight = index == highlights[0] || index == highlights[1];
    if (summary.has_error() || asked_for || ++failures <= kFailuresInDetail || is_highlight) {
      out("\n");
      WriteDetails(report, index, summary, style, out);
    } else {
      ++left_out;
    }
  });
  if (left_out > 0) {
    out(StrCat("\n", CountText(left_out),
               " more failed; --list-mismatches N shows every one in detail\n"));
  }
}

std::string TotalLine(const ReportView& view, TextStyle style) {
  const Report& report = view.head();
  std::map<v1::Verdict, int64_t> by_verdict;
  view.ForEach([&](size_t, const v1::Summary& summary) { ++by_verdict[summary.verdict()]; });
  Phrases counts;
  const auto add_count = [&](v1::Verdict verdict, const char* what) {
    if (by_verdict[verdict] > 0) counts.push_back(StrCat(CountText(by_verdict[verdict]), what));
  };
  add_count(v1::VERDICT_PASS, " passed");
  add_count(v1::VERDICT_FAIL, " failed");
  add_count(v1::VERDICT_ERROR, " could not be compared");
  Phrases figures =
      FigureTexts(report.total(), {"total.mae", "total.meanCosine", "total.meanMismatchError"});
  for (const v1::GateResult& gate : report.total().gates()) figures.push_back(GateText(gate));
  return StrCat(VerdictText(report.verdict(), style), "  total: ", absl::StrJoin(counts, ", "),
                figures.empty() ? "" : "; ", absl::StrJoin(figures, ", "), "\n");
}

}  // namespace

std::string NoteLines(const Report& report) {
  std::string text;
  for (const std::string& note : report.notes())
    absl::StrAppend(&text, "note: ", Printable(note), "\n");
  return text;
}

absl::Status WriteText(const ReportView& report, TextStyle style, TextSink out) {
  const v1::Total& total = report.head().total();
  if (report.size() == 1) {
    WriteDetails(report, 0, *report.summary(0), style, out);
  } else {
    WriteOverview(report, style, out);
    WriteFailures(report, style, out);
    out("\n");
    if (total.has_first_failure()) out(FirstFailureText(total) + "\n");
    if (total.has_largest_jump()) out(JumpText(total) + "\n");
  }
  if (report.size() != 1 || !total.gates().empty()) out(TotalLine(report, style));
  return absl::OkStatus();
}

}  // namespace tensorcmp
