#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/text.h"
#include "client/report/phrases.h"
#include "client/report/table.h"
#include "client/report/writers.h"
#include "core/options/rules.h"
#include "core/tensor/types.h"

namespace tensorcmp {
namespace {

using absl::StrCat;

std::string Heading(const v1::Summary& summary, TextStyle style) {
  return StrCat(VerdictText(summary.verdict(), style), "  ", NameText(summary), "  ",
                TypesText(summary), " ", ShapesText(summary));
}

// ONE's "tolerance level" is the symmetric relative difference in units of fp32's epsilon.
std::string ToleranceLevel(double symmetric_difference) {
  return std::isnan(symmetric_difference) ? "-" : NumberText(symmetric_difference / kNnfwEpsilon);
}

// Takes an element or a diagnosis.
std::string HoldersText(const auto& found) {
  Phrases holders;
  if (!found.actual_holder().empty())
    holders.push_back("actual's " + Printable(found.actual_holder()));
  if (!found.expected_holder().empty())
    holders.push_back("expected's " + Printable(found.expected_holder()));
  return absl::StrJoin(holders, " and ");
}

std::string ElementText(const v1::Element& element) {
  const std::string holders = HoldersText(element);
  return StrCat("at ", DimsText(element.index()), holders.empty() ? "" : " in ", holders,
                ": actual ", Printable(element.actual_text()), ", expected ",
                Printable(element.expected_text()));
}

std::string RuleText(const v1::Options& options) {
  const RuleInfo& rule = RuleOf(options);
  std::string text = StrCat(rule.name, ": ", rule.describe(options));
  if (options.has_atol_rms()) {
    absl::StrAppend(&text, ", where atol is ", Shortest(options.atol_rms()), " * rms(expected)");
  }
  if (options.equal_nan()) text += ", NaNs match";
  if (options.has_max_mismatch_fraction()) {
    absl::StrAppend(&text, ", ", NumberText(100 * options.max_mismatch_fraction()),
                    "% may mismatch");
  }
  return text;
}

// Writes labelled lines under a heading.
class DetailBlock {
 public:
  DetailBlock(const std::string& heading, TextSink out) : out_(out) { out_(heading + "\n"); }

  void Add(std::string_view label, std::string_view line) const {
    if (!line.empty()) out_(absl::StrFormat("  %-11s %s\n", label, line));
  }
  void Add(std::string_view label, const Phrases& phrases) const {
    Add(label, absl::StrJoin(phrases, ", "));
  }

 private:
  TextSink out_;
};

void AddExtrema(const v1::Summary& summary, DetailBlock& block) {
  if (!summary.has_max_abs() || summary.max_abs().value() == 0) return;
  if (summary.has_worst()) {
    // At 1 or less this element matches, and the tensor failed for another reason.
    const double ratio = summary.worst().value();
    const std::string size =
        std::isinf(ratio)
            ? "past the allowance"
            : StrCat(NumberText(ratio), ratio > 1 ? " times" : " of", " the allowance");
    block.Add(ratio > 1 ? "worst" : "nearest", StrCat(size, " ", ElementText(summary.worst())));
  }
  if (summary.options().rule() == v1::RULE_NNFW) {
    const v1::Element& element = summary.max_sym_rel();
    block.Add("maxSymRel", StrCat(NumberText(element.value()), " (tolerance level ",
                                  ToleranceLevel(element.value()), ") ", ElementText(element)));
  }
  block.Add("maxAbs",
            StrCat(NumberText(summary.max_abs().value()), " ", ElementText(summary.max_abs())));
}

Phrases LogitsTexts(const v1::Summary& summary) {
  Phrases texts = FigureTexts(summary, {"top1Agreement", "topKOverlap", "meanKl", "maxKl"});
  const v1::LogitsFigures& logits = summary.logits();
  if (logits.max_kl() > 0 && !logits.worst_row_index().empty()) {
    absl::StrAppend(&texts.back(), " in row ", DimsText(logits.worst_row_index()));
  }
  return texts;
}

Phrases BaselineTexts(const v1::Summary& summary, std::initializer_list<std::string_view> errors) {
  Phrases texts = FigureTexts(summary, errors);
  if (!texts.empty()) absl::StrAppend(&texts.back(), " (", BaselineMetricName(summary), ")");
  AppendAll(texts, FigureTexts(summary, {"fillCount"}));
  return texts;
}

void AddMetrics(const v1::Summary& summary, DetailBlock& block) {
  block.Add("errors", FigureTexts(summary, {"mae", "rms", "maxRel", "maxUlp", "maxSteps",
                                            "meanMismatchError"}));
  block.Add("similarity", FigureTexts(summary, {"cosine", "relativeL2", "snrDb"}));
  block.Add("dot-product", FigureTexts(summary, {"biasRatio", "varianceRatio"}));
  block.Add("auto", AutoFigureTexts(summary));
  block.Add("logits", LogitsTexts(summary));
  block.Add("baseline", BaselineTexts(summary, {"actualError", "baselineError", "errorLimit"}));
}

// Returns text such as "[0, 16] to [3, 31]".
std::string BoxText(const auto& box) {
  return StrCat(DimsText(box.first_index()), " to ", DimsText(box.last_index()));
}

std::string LimitText(double limit) {
  if (limit == 0) return " exact";
  const bool is_long = limit > 1024 && std::isfinite(limit);
  return is_long ? StrCat(" within 2^", std::ilogb(limit)) : " within " + NumberText(limit);
}

// Lists the limits of the bins that cover half, 99% and all of the errors.
std::string HistogramText(const v1::Summary& summary) {
  Phrases parts;
  double seen = 0, reached = 0;
  for (const v1::UlpBin& bin : summary.diagnosis().ulp_histogram()) {
    seen += static_cast<double>(bin.count());
    const double share = seen / static_cast<double>(summary.finite_count());
    const double level = share >= 1 ? 3 : share >= 0.99 ? 2 : share >= 0.5 ? 1 : 0;
    if (std::exchange(reached, level) == level) continue;
    parts.push_back(StrCat(share >= 1 ? "all" : StrCat(std::floor(1000 * share) / 10, "%"),
                           LimitText(bin.up_to())));
  }
  return absl::StrJoin(parts, ", ");
}

void AddDiagnosis(const v1::Summary& summary, DetailBlock& block) {
  const v1::Diagnosis& diagnosis = summary.diagnosis();
  std::string_view label = "why";
  for (const v1::Finding& finding : diagnosis.findings()) {
    block.Add(std::exchange(label, ""), Printable(finding.text()));
  }
  if (const std::string holders = HoldersText(diagnosis); !holders.empty()) {
    block.Add(label, StrCat("All the ", summary.mismatch_count() > 0 ? "mismatches" : "outliers",
                            " lie in one shard: ", holders, "."));
  } else if (diagnosis.findings().empty() && diagnosis.omitted().empty()) {
    block.Add("why", "the errors fit no known pattern");
  }
  block.Add("left out", Printable(diagnosis.omitted()));
  if (!diagnosis.first_index().empty()) block.Add("where", BoxText(diagnosis));
  if (HasDistinctOutliers(summary)) {
    block.Add("outliers", StrCat(CountText(diagnosis.outliers().count()), " far above the noise, ",
                                 BoxText(diagnosis.outliers())));
  }
  block.Add(ErrorUnit(summary), HistogramText(summary));
  block.Add("passes with", PassingTolerances(summary));
}

void AddMismatches(const ReportView& report, size_t index, const v1::Summary& summary,
                   int64_t most_listed, DetailBlock& block) {
  const bool is_nnfw = summary.options().rule() == v1::RULE_NNFW;
  int64_t listed = 0;
  const auto add_rows = [&](AddTableRow add) {
    listed = 0;
    report.ForEachBatch(index, [&](const Mismatches& batch) {
      for (const v1::Element& e : batch) {
        if (listed == most_listed) return;
        ++listed;
        const double larger = std::max(std::abs(e.actual()), std::abs(e.expected()));
        add({DimsText(e.index()), Printable(e.actual_text()), Printable(e.expected_text()),
             NumberText(e.value()), is_nnfw ? ToleranceLevel(e.value() / larger) : "",
             e.has_bound() ? NumberText(e.bound()) : "",
             e.has_error_units() ? NumberText(e.error_units()) : "", HoldersText(e)});
      }
    });
  };
  bool is_heading = true;
  WriteTable("lrrrrrrl",
             {"index", "actual", "expected", "|diff|", "level", "bound", "error units", "shard"},
             add_rows, [&](std::string_view line) {
               const char* label = summary.mismatch_count() > listed ? "first ones" : "all of them";
               block.Add(std::exchange(is_heading, false) ? label : "", line);
             });
  if (listed > 0 && summary.mismatch_count() > listed) {
    block.Add("", StrCat("and ", CountText(summary.mismatch_count() - listed), " more"));
  }
}

std::string PassLine(const v1::Summary& summary, TextStyle style) {
  Phrases parts = FigureTexts(summary, {"maxAbs", "maxSteps", "meanMismatchError"});
  AppendAll(parts, BaselineTexts(summary, {"actualError", "errorLimit"}));
  AppendAll(parts, NearestAutoFigureTexts(summary));
  if (summary.element_count() == 0) parts.emplace_back("no elements");
  if (summary.has_worst())
    parts.push_back(StrCat("worst ", NumberText(summary.worst().value()), " of the allowance"));
  if (summary.mismatch_count() > 0) parts.push_back(MismatchText(summary) + " mismatch");
  if (summary.options().has_atol_rms())
    parts.push_back("atol " + NumberText(summary.options().atol()));
  AppendAll(parts, LogitsTexts(summary));
  AppendAll(parts, UnjudgedTexts(summary));
  AppendAll(parts, NonFiniteTexts(summary));
  if (!summary.actual_name().empty()) parts.push_back(ActualNameText(summary));
  for (const v1::GateResult& gate : summary.gates()) parts.push_back(GateText(gate));
  std::string line = StrCat(Heading(summary, style), "  ", RuleOf(summary.options()).name, ": ",
                            absl::StrJoin(parts, ", "));
  for (const int warning : summary.warnings()) {
    absl::StrAppend(&line, "  (warning: ", WarningText(warning), ")");
  }
  for (const std::string& fallback : summary.fallbacks()) {
    absl::StrAppend(&line, "  (fallback: ", Printable(fallback), ")");
  }
  return line + "\n";
}

}  // namespace

void WriteDetails(const ReportView& report, size_t index, const v1::Summary& summary,
                  TextStyle style, TextSink out, int64_t most_listed) {
  if (summary.verdict() == v1::VERDICT_PASS) return out(PassLine(summary, style));
  DetailBlock block(Heading(summary, style), out);
  block.Add("error", Printable(summary.error().message()));
  if (!summary.actual_name().empty()) block.Add("name", ActualNameText(summary));
  if (summary.has_element_count()) block.Add("rule", RuleText(summary.options()));
  for (const int reason : summary.reasons()) block.Add("reason", ReasonText(reason, summary));
  const Phrases failures = AutoFailureTexts(summary);
  for (size_t i = 1; i < failures.size(); ++i) block.Add("", failures[i]);
  block.Add("precision", NarrowerPrecisionText(summary));
  for (const v1::GateResult& gate : summary.gates()) block.Add("gate", GateText(gate));
  if (summary.mismatch_count() > 0) block.Add("mismatches", MismatchText(summary));
  block.Add("not judged", UnjudgedTexts(summary));
  block.Add("non-finite", NonFiniteTexts(summary));
  if (summary.has_diagnosis()) AddDiagnosis(summary, block);
  AddExtrema(summary, block);
  AddMetrics(summary, block);
  for (const int warning : summary.warnings()) block.Add("warning", WarningText(warning));
  for (const std::string& fallback : summary.fallbacks())
    block.Add("fallback", Printable(fallback));
  AddMismatches(report, index, summary, most_listed, block);
}

}  // namespace tensorcmp
