// The HTML report is one offline page. The script in page/ draws it from the data made here.
#include <nlohmann/json.hpp>
#include <numeric>
#include <set>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "client/report/limits.h"
#include "client/report/phrases.h"
#include "client/report/writers.h"
#include "core/summary/figures.h"
#include "page_parts.h"

namespace tensorcmp {
namespace {

using Json = nlohmann::json;

// These keep the page small enough for a browser. The remaining tensors get only a table row.
constexpr size_t kMostInDetail = 300;
constexpr int64_t kMostListed = 1000;

// Encodes each share, relative to the largest, as one base-36 digit. Only 0 gives the digit 0.
Json EncodeShades(const std::vector<double>& shares) {
  const double top = shares.empty() ? 0 : std::ranges::max(shares);
  std::string digits;
  for (const double share : shares) {
    const double level = share > 0 && top > 0 ? std::ceil(35 * share / top) : 0;
    digits += "0123456789abcdefghijklmnopqrstuvwxyz"[level < 35 ? static_cast<int>(level) : 35];
  }
  return {{"top", top}, {"digits", digits}};
}

// Returns how many of `size` indices the bin at `position` covers. It clamps, since a saved report
// may hold any numbers.
double BinLength(int64_t size, int64_t bin_size, int64_t position) {
  const auto whole = static_cast<double>(bin_size);
  return std::clamp(static_cast<double>(size) - whole * static_cast<double>(position), 1.0,
                    std::max(whole, 1.0));
}

Json HeatMap(const v1::HeatMap& map, const v1::Summary& summary, const std::string& title) {
  int64_t columns = 1;
  for (const int64_t size : summary.shape().dims()) columns = size > 1 ? size : columns;
  const int64_t rows = summary.element_count() / columns,
                width = std::clamp<int64_t>(map.width(), 1, 64);
  std::vector<double> shares;
  for (const int64_t count : map.counts()) {
    const int64_t cell = std::ssize(shares);
    shares.push_back(static_cast<double>(count) / BinLength(rows, map.cell_rows(), cell / width) /
                     BinLength(columns, map.cell_columns(), cell % width));
  }
  Json json = EncodeShades(shares);
  json.update({{"title", title},
               {"width", width},
               {"rows", rows},
               {"columns", columns},
               {"cellRows", map.cell_rows()},
               {"cellColumns", map.cell_columns()}});
  return json;
}

Json Diagnosis(const v1::Summary& summary) {
  const v1::Diagnosis& diagnosis = summary.diagnosis();
  Json findings = Json::array(), maps = Json::array(), bins = Json::array(), axes = Json::array();
  for (const v1::Finding& finding : diagnosis.findings())
    findings.push_back(Printable(finding.text()));
  if (diagnosis.has_heat_map()) {
    maps.push_back(HeatMap(diagnosis.heat_map(), summary, "Mismatches: " + MismatchText(summary)));
  }
  if (HasDistinctOutliers(summary) && diagnosis.outliers().has_heat_map()) {
    maps.push_back(HeatMap(diagnosis.outliers().heat_map(), summary,
                           "Far above the noise: " + CountText(diagnosis.outliers().count())));
  }
  for (const v1::UlpBin& bin : diagnosis.ulp_histogram())
    bins.push_back({bin.up_to(), bin.count()});
  const auto& dims = summary.shape().dims();
  for (int axis = 0; axis < std::min(diagnosis.axes_size(), dims.size()); ++axis) {
    const v1::AxisCounts& along = diagnosis.axes(axis);
    if (dims[axis] <= 1) continue;
    std::vector<double> shares;
    for (const int64_t count : along.counts()) {
      shares.push_back(static_cast<double>(count) /
                       BinLength(dims[axis], along.bin_size(), std::ssize(shares)));
    }
    axes.push_back(
        {{"axis", axis}, {"size", dims[axis]}, {"digits", EncodeShades(shares)["digits"]}});
  }
  return {{"findings", findings},
          {"maps", maps},
          {"bins", bins},
          {"axes", axes},
          {"unit", ErrorUnit(summary)},
          {"passing", PassingTolerances(summary)},
          {"omitted", Printable(diagnosis.omitted())}};
}

Json Row(const ReportView& report, size_t index, const v1::Summary& summary, bool is_detailed) {
  Json row = {{"name", NameText(summary)},
              {"verdict", VerdictText(summary.verdict(), {})},
              {"type", TypesText(summary)},
              {"shape", ShapesText(summary)},
              {"notes", absl::StrJoin(Remarks(summary), ", ")}};
  for (const char* name :
       {"elementCount", "mismatchCount", "maxAbs", "relativeL2", "cosine", "baselineRelativeL2"}) {
    // JSON has no infinity.
    if (const auto value = FindFigure(name)->In(summary)) row[name] = std::min(*value, 1e308);
  }
  if (!is_detailed) {
    if (summary.has_error()) row["text"] = Printable(summary.error().message());
    return row;
  }
  std::string text;
  WriteDetails(report, index, summary, {}, [&](auto piece) { text += piece; }, kMostListed);
  row["text"] = text;
  if (summary.has_diagnosis()) row["diagnosis"] = Diagnosis(summary);
  return row;
}

// Ranks failures with figures highest, since the table rows say all there is about the others.
std::pair<int, double> Severity(const v1::Summary& summary) {
  if (summary.verdict() != v1::VERDICT_PASS && !summary.has_element_count()) return {0, 0};
  const double error = summary.metrics().relative_l2();
  return {summary.verdict() == v1::VERDICT_PASS ? 1 : 2,
          HasNewNonFinite(summary) || std::isnan(error) ? HUGE_VAL : error};
}

std::vector<size_t> Positions(const ReportView& report) {
  std::vector<size_t> positions(report.size());
  std::iota(positions.begin(), positions.end(), 0);
  return positions;
}

std::set<size_t> WorstTensors(const ReportView& report) {
  std::vector<std::pair<int, double>> severities;
  report.ForEach([&](size_t, const v1::Summary& each) { severities.push_back(Severity(each)); });
  std::vector<size_t> worst = Positions(report);
  std::ranges::stable_sort(worst, std::greater(), [&](size_t i) { return severities[i]; });
  worst.resize(std::min(worst.size(), kMostInDetail));
  return {worst.begin(), worst.end()};
}

std::vector<size_t> RowOrder(const ReportView& report) {
  std::vector<size_t> order = Positions(report);
  if (!report.head().total().in_name_order() || &report.whole() != &report) return order;
  std::vector<std::string> names;
  report.ForEach([&](size_t, const v1::Summary& summary) { names.push_back(summary.name()); });
  std::ranges::sort(order, NaturalLess, [&](size_t i) -> auto& { return names[i]; });
  return order;
}

// Escapes "<", so that nothing in the JSON can close its <script> element.
std::string ScriptText(const Json& json) {
  return absl::StrReplaceAll(json.dump(), {{"<", "\\u003c"}});
}

}  // namespace

absl::Status WriteHtml(const ReportView& report, TextStyle /*style*/, TextSink out) {
  const v1::Total& total = report.head().total();
  const std::vector<size_t> order = RowOrder(report);
  std::set<size_t> detailed = WorstTensors(report);
  Phrases notes = TotalRemarks(report);
  AppendAll(notes, ProvenanceTexts(report.head()));
  Json highlights = Json::array();
  const auto highlight = [&](std::optional<size_t> index, const std::string& text) {
    if (!index) return;
    detailed.insert(*index);
    highlights.push_back(
        {{"row", std::ranges::find(order, *index) - order.begin()}, {"text", text}});
  };
  const auto [first, jump] = FindHighlights(report);
  highlight(first, FirstFailureText(total));
  highlight(jump, JumpText(total));

  const std::pair<std::string_view, std::string_view> page = absl::StrSplit(kPageHtml, "/*DATA*/");
  out(absl::StrReplaceAll(page.first, {{"/*STYLE*/", kPageStyle}}));
  out(absl::StrCat(R"({"verdict":)", ScriptText(VerdictText(report.head().verdict(), {})),
                   R"(,"counts":)", ScriptText(VerdictCountsText(report)), R"(,"leads":)",
                   ScriptText(highlights), R"(,"notes":)", ScriptText(notes), R"(,"rows":[)"));
  for (const char* separator = ""; const size_t index : order) {
    const Json row = Row(report, index, *report.summary(index), detailed.contains(index));
    out(std::exchange(separator, ",") + ScriptText(row));
  }
  out("]}" + absl::StrReplaceAll(page.second, {{"/*SCRIPT*/", kPageScript}}));
  return absl::OkStatus();
}

}  // namespace tensorcmp
