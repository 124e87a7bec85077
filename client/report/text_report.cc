#include <algorithm>
#include <set>

#include "absl/strings/str_join.h"
#include "client/report/details.h"
#include "client/report/phrases.h"
#include "client/report/report.h"
#include "client/report/table.h"
#include "core/figures.h"
#include "core/text.h"
#include "kernels/arithmetic.h"

namespace tensorcmp {
namespace {

using absl::StrCat;

// When a whole model fails, more details than this would push the table out of sight.
constexpr int kFailuresInDetail = 5;

std::string RoundedFigure(const v1::Summary& summary, std::string_view figure) {
  const std::optional<double> value = FindFigure(figure)->In(summary);
  return value ? NumberText(*value) : "";
}

// Only where it follows the data.
std::string AtolCell(const v1::Options& options) {
  return options.has_atol_rms() && options.has_atol() ? NumberText(options.atol()) : "";
}

std::string Overview(const Report& report, TextStyle style) {
  Table table("llllrrrrrrrrrrl");
  table.AddRow({"", "tensor", "type", "shape", "mismatches", "atol", "worst", "maxAbs", "maxSteps",
                "actualError", "errorLimit", "cosine", "top1Agreement", "meanKl", "notes"});
  std::set<int> warnings;
  std::set<std::string> fallbacks;
  for (const v1::Summary& s : report.summaries()) {
    table.AddRow({VerdictText(s.verdict(), style), NameText(s), TypesText(s), ShapesText(s),
                  s.has_mismatch_count() ? CountText(s.mismatch_count()) : "",
                  AtolCell(s.options()), RoundedFigure(s, "worst"), RoundedFigure(s, "maxAbs"),
                  RoundedFigure(s, "maxSteps"), RoundedFigure(s, "actualError"),
                  RoundedFigure(s, "errorLimit"), RoundedFigure(s, "cosine"),
                  RoundedFigure(s, "top1Agreement"), RoundedFigure(s, "meanKl"),
                  absl::StrJoin(Remarks(s), ", ")});
    warnings.insert(s.warnings().begin(), s.warnings().end());
    fallbacks.insert(s.fallbacks().begin(), s.fallbacks().end());
  }
  std::string text = absl::StrJoin(table.Lines(), "\n") + "\n";
  for (const int warning : warnings) {
    absl::StrAppend(&text, "warning: ", WarningText(static_cast<v1::Warning>(warning)), "\n");
  }
  for (const std::string& fallback : fallbacks) {
    absl::StrAppend(&text, "fallback: ", Printable(fallback), "\n");
  }
  return text;
}

std::string Failures(const Report& report, TextStyle style) {
  std::string text;
  int failures = 0, left_out = 0;
  const v1::Summary* first = FindLayer(report, report.total().first_failure());
  const v1::Summary* jump = FindLayer(report, report.total().largest_jump().layer());
  for (const v1::Summary& summary : report.summaries()) {
    // For a pair with no figures, the table has already said all there is.
    const bool has_details = summary.has_error() || summary.has_element_count();
    if (summary.verdict() == v1::VERDICT_PASS || !has_details) continue;
    const bool asked_for = summary.options().listing_case() != v1::Options::LISTING_NOT_SET;
    const bool leads = &summary == first || &summary == jump;
    if (summary.has_error() || asked_for || ++failures <= kFailuresInDetail || leads) {
      absl::StrAppend(&text, "\n", FailureDetails(summary, style));
    } else {
      ++left_out;
    }
  }
  if (left_out > 0) {
    absl::StrAppend(&text, "\n", CountText(left_out),
                    " more failed; --list-mismatches N shows every one in detail\n");
  }
  return text;
}

std::string Leads(const v1::Total& total) {
  return StrCat(total.has_first_failure() ? FirstFailureText(total) + "\n" : "",
                total.has_largest_jump() ? JumpText(total) + "\n" : "");
}

std::string TotalLine(const Report& report, TextStyle style) {
  Phrases counts;
  const auto add_count = [&](v1::Verdict verdict, const char* what) {
    const int64_t count = std::ranges::count(report.summaries(), verdict, &v1::Summary::verdict);
    if (count > 0) counts.push_back(StrCat(CountText(count), what));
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

std::string TextReport(const Report& report, TextStyle style) {
  const DefaultArithmetic arithmetic;
  if (report.summaries_size() != 1) {
    return StrCat(Overview(report, style), Failures(report, style), "\n", Leads(report.total()),
                  TotalLine(report, style));
  }
  const v1::Summary& only = report.summaries(0);
  return StrCat(
      only.verdict() == v1::VERDICT_PASS ? PassLine(only, style) : FailureDetails(only, style),
      report.total().gates().empty() ? "" : TotalLine(report, style));
}

}  // namespace tensorcmp
