// The CSV report follows RFC 4180, and is meant for scripts and spreadsheets.
#include <re2/re2.h>

#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "base/text.h"
#include "client/report/phrases.h"
#include "client/report/writers.h"
#include "core/summary/figures.h"

namespace tensorcmp {
namespace {

// A spreadsheet would run some texts as formulas, and turn others into numbers, dates or truth
// values. An apostrophe keeps them text.
std::string TextCell(std::string_view text) {
  static const LazyRE2 stays_text = {R"([\pL_].*|\[[0-9].*|\[\].*|)"};
  static const LazyRE2 is_converted = {
      R"((?i)(true|false) *|(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|)"
      R"(sep(t|tember)?|oct(ober)?|(nov|dec)(ember)?)[ ./-]*\d[\d ,./-]*)"};
  const bool is_safe = RE2::FullMatch(text, *stays_text) && !RE2::FullMatch(text, *is_converted);
  return absl::StrCat(is_safe ? "\"" : "\"'", absl::StrReplaceAll(text, {{"\"", "\"\""}}), "\"");
}

// Where a spreadsheet splits lines at semicolons, quotes protect only a line's first cell. The
// later cells therefore get commas in place of semicolons.
std::string LaterCell(std::string_view text) {
  return text.empty() ? "" : TextCell(absl::StrReplaceAll(text, {{";", ","}}));
}

std::string FigureCell(const Figure& figure, const google::protobuf::Message& message) {
  const std::optional<double> value = figure.In(message);
  if (!value) return "";
  const bool is_count = figure.name.ends_with("Count") && std::abs(*value) < 0x1p63;
  if (is_count) return absl::StrCat(static_cast<int64_t>(*value));
  // A spreadsheet would take a bare -inf for a formula.
  return std::isinf(*value) && *value < 0 ? "\"'-inf\"" : Shortest(*value);
}

std::string RemarksOf(const v1::Summary& summary) {
  return summary.has_error() ? Printable(summary.error().message())
                             : absl::StrJoin(Remarks(summary), ", ");
}

bool IsAllAscii(const ReportView& report) {
  const auto is_ascii = [](const std::string& text) {
    return std::ranges::all_of(text, absl::ascii_isascii);
  };
  bool all = std::ranges::all_of(TotalRemarks(report), is_ascii);
  report.ForEach([&](size_t, const v1::Summary& summary) {
    all = all && is_ascii(NameText(summary)) && is_ascii(RemarksOf(summary));
  });
  return all;
}

}  // namespace

absl::Status WriteCsv(const ReportView& report, TextStyle /*style*/, TextSink out) {
  // Without a BOM, Excel assumes that a file is in the system's code page.
  if (!IsAllAscii(report)) out("\xEF\xBB\xBF");
  const auto add_row = [&](Phrases cells, const auto& cell_of) {
    for (const Figure& figure : Figures()) cells.push_back(cell_of(figure));
    out(absl::StrJoin(cells, ",") + "\r\n");
  };
  add_row({"name", "verdict", "type", "shape", "remarks"},
          [](const Figure& figure) { return figure.name; });
  report.ForEach([&](size_t, const v1::Summary& summary) {
    add_row(
        {TextCell(NameText(summary)), VerdictText(summary.verdict(), {}),
         LaterCell(TypesText(summary)), LaterCell(ShapesText(summary)),
         LaterCell(RemarksOf(summary))},
        [&](const Figure& figure) { return figure.is_total ? "" : FigureCell(figure, summary); });
  });
  const Report& head = report.head();
  const std::string remarks = absl::StrJoin(TotalRemarks(report), ", ");
  add_row({"", VerdictText(head.verdict(), {}), "", "", LaterCell(remarks)},
          [&](const Figure& figure) {
            return figure.is_total ? FigureCell(figure, head.total()) : "";
          });
  return absl::OkStatus();
}

}  // namespace tensorcmp
