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
  Phrases figures = {"worst",      "shareOfLimit", "maxAbs",        "maxSteps", "actualError",
                     "errorLimit", "cosine",       "top1Agreement", "meanKl"};
  const Figure* sort = report.sorted_by();
  if (sort != nullptr && sort->name != "mismatchCount" &&
      std::ranges::count(figures, sort->name) == 0) {
    figures.insert(figures.begin(), sort->name);
  }
  const auto add_rows = [&](AddTableRow add) {
    report.ForEach([&](size_t, const v1::Summary& s) {
      TableRow row = {VerdictText(s.verdict(), style),
                      NameText(s),
                      TypesText(s),
                      ShapesText(s),
                      s.has_mismatch_count() ? CountText(s.mismatch_count()) : "",
                      AtolCell(s.options())};
      for (const std::string& figure : figures) row.push_back(RoundedFigure(s, figure));
      row.push_back(absl::StrJoin(Remarks(s), ", "));
      add(row);
      warnings.insert(s.warnings().begin(), s.warnings().end());
      fallbacks.insert(s.fallbacks().begin(), s.fallbacks().end());
    });
  };
  TableRow heading = {"", "tensor", "type", "shape", "mismatches", "atol"};
  AppendAll(heading, figures);
  heading.emplace_back("notes");
  WriteTable(StrCat("llllrr", std::string(figures.size(), 'r'), "l"), heading, add_rows,
             [&](std::string_view line) { out(StrCat(line, "\n")); });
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
  Phrases figures =
      FigureTexts(report.total(), {"total.mae", "total.meanCosine", "total.meanMismatchError"});
  for (const v1::GateResult& gate : report.total().gates()) figures.push_back(GateText(gate));
  return StrCat(VerdictText(report.verdict(), style), "  total: ", VerdictCountsText(view),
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
  const bool is_lone = report.size() == 1 && report.whole().size() == 1;
  if (is_lone) {
    WriteDetails(report, 0, *report.summary(0), style, out);
  } else if (report.size() > 0) {
    WriteOverview(report, style, out);
    WriteFailures(report, style, out);
    out("\n");
    if (total.has_first_failure()) out(FirstFailureText(total) + "\n");
    if (total.has_largest_jump()) out(JumpText(total) + "\n");
  }
  for (const std::string& text : PartialTexts(report)) out(text + "\n");
  if (!is_lone || !total.gates().empty()) out(TotalLine(report, style));
  return absl::OkStatus();
}

}  // namespace tensorcmp
