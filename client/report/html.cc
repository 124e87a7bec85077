// One page that needs no network. The script in page/ draws it from the data that this file makes.
#include <nlohmann/json.hpp>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "client/report/details.h"
#include "client/report/phrases.h"
#include "core/figures.h"
#include "core/types.h"
#include "kernels/arithmetic.h"
#include "page_parts.h"

namespace tensorcmp {
namespace {

using Json = nlohmann::json;

// One digit in base 36 for each share, over the largest. Only a share of 0 gives the digit 0.
Json Shades(const std::vector<double>& shares) {
  const double top = shares.empty() ? 0 : std::ranges::max(shares);
  std::string digits;
  for (const double share : shares) {
    const double level = share > 0 && top > 0 ? std::ceil(35 * share / top) : 0;
    digits += "0123456789abcdefghijklmnopqrstuvwxyz"[level < 35 ? static_cast<int>(level) : 35];
  }
  return {{"top", top}, {"digits", digits}};
}

// How many of `size` indices the bin at `position` has. A saved report may hold any numbers.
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
  Json json = Shades(shares);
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
  if (HasOwnOutliers(summary) && diagnosis.outliers().has_heat_map()) {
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
    axes.push_back({{"axis", axis}, {"size", dims[axis]}, {"digits", Shades(shares)["digits"]}});
  }
  return {{"findings", findings},
          {"maps", maps},
          {"bins", bins},
          {"axes", axes},
          {"unit", ErrorUnit(summary)},
          {"passing", PassingText(summary)},
          {"omitted", Printable(diagnosis.omitted())}};
}

Json Row(const v1::Summary& summary) {
  const bool passed = summary.verdict() == v1::VERDICT_PASS;
  Json row = {{"name", NameText(summary)},
              {"verdict", VerdictText(summary.verdict(), {})},
              {"type", TypesText(summary)},
              {"shape", ShapesText(summary)},
              {"notes", absl::StrJoin(Remarks(summary), ", ")},
              {"text", passed ? PassLine(summary, {}) : FailureDetails(summary, {})}};
  for (const char* name :
       {"elementCount", "mismatchCount", "maxAbs", "relativeL2", "cosine", "baselineRelativeL2"}) {
    // JSON has no infinity.
    if (const auto value = FindFigure(name)->In(summary)) row[name] = std::min(*value, 1e308);
  }
  if (summary.has_diagnosis()) row["diagnosis"] = Diagnosis(summary);
  return row;
}

}  // namespace

std::string HtmlReport(const Report& report) {
  const DefaultArithmetic arithmetic;
  const v1::Total& total = report.total();
  std::vector<const v1::Summary*> order;
  for (const v1::Summary& summary : report.summaries()) order.push_back(&summary);
  if (total.in_name_order()) {
    std::ranges::sort(order, NaturalLess, [](const v1::Summary* s) -> auto& { return s->name(); });
  }
  Json rows = Json::array(), leads = Json::array(), notes = Json::array();
  for (const v1::Summary* summary : order) rows.push_back(Row(*summary));
  const auto lead = [&](const v1::Layer& layer, const std::string& text) {
    const auto row = std::ranges::find(order, FindLayer(report, layer));
    if (row != order.end()) leads.push_back({{"row", row - order.begin()}, {"text", text}});
  };
  lead(total.first_failure(), FirstFailureText(total));
  lead(total.largest_jump().layer(), JumpText(total));
  for (const v1::GateResult& gate : total.gates()) notes.push_back(GateText(gate));
  for (const std::string& note : report.notes()) notes.push_back(Printable(note));
  const Json data = {{"verdict", VerdictText(report.verdict(), {})},
                     {"rows", rows},
                     {"leads", leads},
                     {"notes", notes}};
  // With no "<", nothing in it can end its element.
  const std::string text = absl::StrReplaceAll(data.dump(), {{"<", "\\u003c"}});
  return absl::StrReplaceAll(
      kPageHtml, {{"/*STYLE*/", kPageStyle}, {"/*DATA*/", text}, {"/*SCRIPT*/", kPageScript}});
}

}  // namespace tensorcmp
