// Writes a diff as text, Markdown, JSON or HTML.
#include <google/protobuf/util/json_util.h>
#include <re2/re2.h>

#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "client/report/diff.h"
#include "client/report/phrases.h"
#include "client/report/table.h"
#include "page_parts.h"

namespace tensorcmp {
namespace {

using absl::StrAppend;
using absl::StrCat;

constexpr auto kDiffHeadings =
    std::to_array<std::string_view>({"change", "tensor", "limit", "before", "now", "notes"});
constexpr std::string_view kShareLegend = "before and now are shares of the limit";

std::string KindText(v1::ChangeKind kind) {
  return absl::AsciiStrToLower(
      absl::StrReplaceAll(v1::ChangeKind_Name(kind), {{"CHANGE_KIND_", ""}, {"_", " "}}));
}

std::string ShareText(bool exists, double share) {
  if (!exists) return "";
  if (share >= 10 && share < 1e6) return CountText(std::llround(100 * share)) + "%";
  return std::isinf(share) ? "inf" : absl::StrFormat("%.4g%%", 100 * share);
}

TableRow CellsOf(const v1::Change& change) {
  return {KindText(change.kind()),
          Printable(change.name()),
          Printable(change.limit()),
          ShareText(change.has_old_share(), change.old_share()),
          ShareText(change.has_new_share(), change.new_share()),
          Printable(change.remarks())};
}

v1::Verdict VerdictOf(const v1::Diff& diff) {
  return diff.regressed() ? v1::VERDICT_FAIL : v1::VERDICT_PASS;
}

std::string CountsText(const v1::Diff& diff) {
  std::map<v1::ChangeKind, int64_t> by_kind;
  for (const v1::Change& change : diff.changes()) ++by_kind[change.kind()];
  Phrases counts;
  for (const auto& [kind, count] : by_kind)
    counts.push_back(StrCat(KindText(kind), ": ", CountText(count)));
  if (counts.empty()) counts.emplace_back("nothing has changed");
  if (diff.still_failing_count() > 0)
    counts.push_back("failing as before: " + CountText(diff.still_failing_count()));
  counts.push_back("passing as before: " + CountText(diff.still_passing_count()));
  return absl::StrJoin(counts, "; ");
}

Phrases RunLines(const v1::Diff& diff) {
  Phrases lines;
  if (diff.has_old_run()) lines.push_back("before: " + RunText(diff.old_run()));
  if (diff.has_new_run()) lines.push_back("now: " + RunText(diff.new_run()));
  return lines;
}

// Leaves no character that HTML or Markdown would act on.
std::string AsEntities(std::string_view text) {
  std::string safe;
  for (const char c : text) {
    const bool is_special = absl::ascii_ispunct(c) && !absl::StrContains(",.%/=-", c);
    is_special ? StrAppend(&safe, "&#", int{c}, ";") : safe.push_back(c);
  }
  return safe;
}

// Code is the only text in which a site makes no links and notifies no one.
std::string MarkdownCode(std::string_view text) {
  static const LazyRE2 is_plain = {R"([^`|\\ ]([^`|\\]*[^`|\\ ])?)"};
  if (text.empty()) return "";
  return RE2::FullMatch(text, *is_plain) ? StrCat("`", text, "`")
                                         : StrCat("<code>", AsEntities(text), "</code>");
}

absl::StatusOr<std::string> DiffText(const v1::Diff& diff, TextStyle style) {
  std::string text;
  if (!diff.changes().empty()) {
    const auto add_rows = [&](AddTableRow add) {
      for (const v1::Change& change : diff.changes()) add(CellsOf(change));
    };
    WriteTable("lllrrl", {kDiffHeadings.begin(), kDiffHeadings.end()}, add_rows,
               [&](std::string_view line) { StrAppend(&text, line, "\n"); });
    text += "\n";
  }
  for (const std::string& line : RunLines(diff)) StrAppend(&text, line, "\n");
  return StrCat(text, VerdictText(VerdictOf(diff), style), "  ", CountsText(diff), "\n");
}

absl::StatusOr<std::string> DiffMarkdown(const v1::Diff& diff, TextStyle /*style*/) {
  std::string text = StrCat("**", VerdictText(VerdictOf(diff), {}), "** ", CountsText(diff), "\n");
  if (!diff.changes().empty()) {
    StrAppend(&text, "\n| ", absl::StrJoin(kDiffHeadings, " | "),
              " |\n|---|---|---|--:|--:|---|\n");
    for (const v1::Change& change : diff.changes()) {
      TableRow cells = CellsOf(change);
      for (const int column : {1, 2, 5}) cells[column] = MarkdownCode(cells[column]);
      StrAppend(&text, "| ", absl::StrJoin(cells, " | "), " |\n");
    }
    StrAppend(&text, "\n(", kShareLegend, ")\n");
  }
  for (const std::string& line : RunLines(diff)) StrAppend(&text, "\n", MarkdownCode(line), "\n");
  return text;
}

absl::StatusOr<std::string> DiffJson(const v1::Diff& diff, TextStyle /*style*/) {
  std::string json;
  TENSORCMP_RETURN_IF_ERROR(
      google::protobuf::util::MessageToJsonString(diff, &json, {.add_whitespace = true}));
  return json;
}

absl::StatusOr<std::string> DiffHtml(const v1::Diff& diff, TextStyle /*style*/) {
  std::string notes, rows;
  for (const std::string& line : RunLines(diff))
    StrAppend(&notes, "<li>", AsEntities(line), "</li>");
  for (const v1::Change& change : diff.changes()) {
    const v1::ChangeKind kind = change.kind();
    const char* colour = kind <= v1::CHANGE_KIND_VANISHED  ? "FAIL"
                         : kind <= v1::CHANGE_KIND_DRIFTED ? "ERROR"
                                                           : "PASS";
    TableRow cells = CellsOf(change);
    for (std::string& cell : cells) cell = AsEntities(cell);
    StrAppend(&rows, "<tr><td class=\"", colour, "\">", absl::StrJoin(cells, "</td><td>"),
              "</td></tr>\n");
  }
  return absl::StrReplaceAll(kDiffPageHtml,
                             {{"/*STYLE*/", kPageStyle},
                              {"/*VERDICT*/", VerdictText(VerdictOf(diff), {})},
                              {"/*COUNTS*/", CountsText(diff)},
                              {"/*NOTES*/", notes},
                              {"/*LEGEND*/", kShareLegend},
                              {"/*HEADINGS*/", absl::StrJoin(kDiffHeadings, "</th><th>")},
                              {"/*ROWS*/", rows}});
}

}  // namespace

std::span<const DiffFormat> DiffFormats() {
  static constexpr auto kFormats = std::to_array<DiffFormat>(
      {{"text", DiffText}, {"markdown", DiffMarkdown}, {"json", DiffJson}, {"html", DiffHtml}});
  return kFormats;
}

}  // namespace tensorcmp
