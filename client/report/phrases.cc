#include "client/report/phrases.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "absl/time/time.h"
#include "core/options/rules.h"
#include "core/sources/literal.h"
#include "core/summary/figures.h"
#include "core/tensor/types.h"

namespace tensorcmp {
namespace {

using absl::StrCat;

std::string SideType(v1::DataType type, bool is_quantized) {
  return (is_quantized ? "scaled " : "") + TypeName(type);
}

// Formats `value` with three digits, rounding up.
std::string RoundedUp(double value) {
  std::string text = absl::StrFormat("%.3g", value);
  if (*ParseReal(text) >= value) return text;
  return absl::StrFormat("%.3g",
                         *ParseReal(text) + std::pow(10, std::floor(std::log10(value)) - 2));
}

std::string LayerText(const v1::Layer& layer) {
  return layer.name().empty() ? StrCat("#", layer.pair_id()) : Printable(layer.name());
}

std::string Versus(const std::string& actual, const std::string& expected) {
  if (actual.empty() || actual == expected) return expected;
  return expected.empty() ? actual : StrCat(actual, " vs ", expected);
}

std::string ToleranceExceedsDataText(const v1::Summary& summary) {
  const v1::Options& options = summary.options();
  const v1::Metrics& metrics = summary.metrics();
  if (options.rule() == v1::RULE_DOT_PRODUCT) {
    return StrCat("a ", TypeName(options.accumulator()),
                  " accumulator's limits hide errors as large as the data (relativeL2 ",
                  NumberText(metrics.relative_l2()),
                  "); if the kernel sums in f32, name that accumulator");
  }
  if (const v1::Swallowed& swallowed = summary.swallowed(); summary.has_swallowed()) {
    return StrCat(
        "the step at ", DimsText(swallowed.index()), " is ", NumberText(swallowed.step()),
        ", so large that the values under its scale are lost; check that scale, or ",
        options.rule() == v1::RULE_AUTO ? "use the rule close with steps" : "set steps or atol");
  }
  return StrCat("the default atol of ", Shortest(options.atol()),
                " hides errors that are large for this data (rms ", NumberText(metrics.rms()),
                ", expectedRms ", NumberText(metrics.expected_rms()),
                "); if they are harmless, set atol");
}

// Returns a few words for a table, where WarningText would be too long.
std::string WarningLabel(int warning) {
  if (warning == v1::WARNING_NARROWER_ACTUAL) return "default rtol";
  if (warning == v1::WARNING_ATOL_EXCEEDS_DATA) return "atol exceeds data";
  if (warning == v1::WARNING_BASELINE_IS_FAR) return "baseline is far off";
  return StrCat("warning ", warning);
}

}  // namespace

std::string_view BaselineMetricName(const v1::Summary& summary) {
  const v1::BaselineMetric chosen = summary.options().baseline_metric();
  return MetricName(chosen == v1::BASELINE_METRIC_BOTH ? summary.baseline().metric() : chosen);
}

Phrases FigureTexts(const google::protobuf::Message& message,
                    std::initializer_list<std::string_view> names) {
  Phrases texts;
  for (const std::string_view name : names) {
    if (const std::optional<double> value = FindFigure(name)->In(message)) {
      texts.push_back(StrCat(name.substr(name.find('.') + 1), " ", NumberText(*value)));
    }
  }
  return texts;
}

std::string VerdictText(v1::Verdict verdict, TextStyle style) {
  const auto [word, colour] = verdict == v1::VERDICT_PASS   ? std::make_pair("PASS", 32)
                              : verdict == v1::VERDICT_FAIL ? std::make_pair("FAIL", 31)
                                                            : std::make_pair("ERROR", 33);
  return style.colour ? StrCat("\x1b[1;", colour, "m", word, "\x1b[0m") : word;
}

std::string NameText(const v1::Summary& summary) {
  return summary.name().empty() ? StrCat("#", summary.pair_id()) : Printable(summary.name());
}

std::string TypesText(const v1::Summary& summary) {
  return Versus(SideType(summary.actual_dtype(), summary.actual_quantized()),
                SideType(summary.expected_dtype(), summary.expected_quantized()));
}

std::string ShapesText(const v1::Summary& summary) {
  return Versus(summary.has_actual_shape() ? DimsText(summary.actual_shape().dims()) : "",
                summary.has_shape() ? DimsText(summary.shape().dims()) : "");
}

Phrases NonFiniteTexts(const v1::Summary& summary) {
  Phrases texts;
  const auto add = [&](int64_t count, const char* what) {
    if (count > 0) texts.push_back(StrCat(CountText(count), what));
  };
  add(summary.actual_nan_count(), " NaN in actual");
  add(summary.actual_inf_count(), " inf in actual");
  add(summary.expected_nan_count(), " NaN in expected");
  add(summary.expected_inf_count(), " inf in expected");
  return texts;
}

Phrases UnjudgedTexts(const v1::Summary& summary) {
  Phrases texts;
  if (summary.has_masked_count()) texts.push_back(CountText(summary.masked_count()) + " masked");
  if (const int64_t unchecked = summary.dot_product().unchecked_count(); unchecked > 0) {
    texts.push_back(CountText(unchecked) + " unchecked");
  }
  return texts;
}

std::string GateText(const v1::GateResult& gate) {
  return StrCat(Printable(gate.gate()), gate.passed() ? " holds" : " fails", " (",
                gate.has_value() ? absl::StrFormat("%.10g", gate.value()) : "no such figure here",
                ")");
}

std::string WarningText(int warning) {
  switch (warning) {
    case v1::WARNING_NARROWER_ACTUAL:
      return "default rtol comes from actual's narrower type; set rtol to choose it yourself";
    case v1::WARNING_ATOL_EXCEEDS_DATA:
      return "atol exceeds data, so an output of zeros could pass; lower atol";
    case v1::WARNING_BASELINE_IS_FAR:
      return "the baseline is so far from expected that an output of zeros might pass";
    default:
      return WarningLabel(warning);
  }
}

std::string ReasonText(int reason, const v1::Summary& summary) {
  switch (reason) {
    case v1::REASON_MISMATCH:
    case v1::REASON_GATE:
      return "";
    case v1::REASON_SHAPE:
      return "the shapes differ";
    case v1::REASON_DTYPE:
      return "the types differ";
    case v1::REASON_MISSING:
      if (!summary.has_shape() && !summary.has_actual_shape()) return "missing from both sides";
      return StrCat("missing from ", summary.has_shape() ? "actual" : "expected",
                    summary.nearest_name().empty()
                        ? ""
                        : " (nearest: " + Quoted(summary.nearest_name()) + ")");
    case v1::REASON_EMPTY:
      return summary.masked_count() > 0 && ComparedCount(summary) == 0
                 ? "every element is masked"
                 : "no element could be checked";
    case v1::REASON_MEAN_MISMATCH_ERROR:
      return "meanMismatchError is over the threshold";
    case v1::REASON_BIAS:
      return "the errors lean one way (biasRatio is over 1)";
    case v1::REASON_VARIANCE:
      return "the errors are too large as a whole (varianceRatio is over 1)";
    case v1::REASON_BASELINE:
      return StrCat(BaselineMetricName(summary), " is ",
                    summary.baseline().has_actual_error()
                        ? NumberText(summary.baseline().actual_error())
                        : "out of range",
                    ", and the baseline's is ", NumberText(summary.baseline().baseline_error()));
    case v1::REASON_AUTO: {
      const Phrases failures = AutoFailureTexts(summary);
      return failures.empty() ? "rounding does not explain the errors" : failures.front();
    }
    case v1::REASON_TOLERANCE_EXCEEDS_DATA:
      return ToleranceExceedsDataText(summary);
    default:
      return StrCat("reason ", reason);
  }
}

std::string MismatchText(const v1::Summary& summary) {
  const double share =
      static_cast<double>(summary.mismatch_count()) / static_cast<double>(ComparedCount(summary));
  return absl::StrFormat("%s of %s elements (%.3g%%)", CountText(summary.mismatch_count()),
                         CountText(ComparedCount(summary)), 100 * share);
}

std::string ActualNameText(const v1::Summary& summary) {
  return Quoted(summary.actual_name()) + " in actual";
}

Phrases Remarks(const v1::Summary& summary) {
  Phrases notes;
  if (summary.has_error()) notes.emplace_back("could not be compared");
  if (const auto& findings = summary.diagnosis().findings(); !findings.empty()) {
    notes.push_back(
        absl::AsciiStrToLower(absl::StripPrefix(v1::Cause_Name(findings[0].cause()), "CAUSE_")));
    std::ranges::replace(notes.back(), '_', ' ');
  }
  for (const int reason : summary.reasons()) notes.push_back(ReasonText(reason, summary));
  std::erase(notes, "");
  if (summary.diagnosis().passes_auto()) notes.emplace_back("auto would pass");
  for (const v1::GateResult& gate : summary.gates()) {
    if (!gate.passed()) notes.push_back(GateText(gate));
  }
  AppendAll(notes, NonFiniteTexts(summary));
  AppendAll(notes, UnjudgedTexts(summary));
  for (const int warning : summary.warnings()) notes.push_back(WarningLabel(warning));
  if (!summary.fallbacks().empty()) notes.emplace_back("fallback");
  if (!summary.actual_name().empty()) notes.push_back(ActualNameText(summary));
  return notes;
}

Phrases PartialTexts(const ReportView& report) {
  Phrases texts;
  const auto all = static_cast<int64_t>(report.whole().size());
  if (const v1::Shard& shard = report.head().shard(); report.head().has_shard()) {
    texts.push_back(StrCat("shard ", shard.index(), "/", shard.count(), " has ", CountText(all),
                           " of ", CountText(shard.pair_count()),
                           " tensors; tensorcmp merge gives the job's verdict"));
  }
  if (report.size() < report.whole().size()) {
    texts.push_back(StrCat(CountText(static_cast<int64_t>(report.size())), " of ", CountText(all),
                           " tensors are shown"));
  }
  return texts;
}

std::string VerdictCountsText(const ReportView& report) {
  std::map<v1::Verdict, int64_t> by_verdict;
  report.whole().ForEach([&](size_t, const v1::Summary& each) { ++by_verdict[each.verdict()]; });
  Phrases counts;
  for (const auto& [verdict, count] : by_verdict) {
    counts.push_back(CountText(count) + (verdict == v1::VERDICT_PASS   ? " passed"
                                         : verdict == v1::VERDICT_FAIL ? " failed"
                                                                       : " could not be compared"));
  }
  return counts.empty() ? "no tensors" : absl::StrJoin(counts, ", ");
}

std::string RunText(const v1::Run& run) {
  Phrases parts = {StrCat(run.start_time(), " for ", NumberText(run.seconds()), " s")};
  const auto add = [&](std::string_view what, const std::string& value) {
    if (!value.empty()) parts.push_back(StrCat(what, value));
  };
  add("shard ", run.shard());
  add("on ", run.backend());
  add("", absl::StrJoin(run.devices(), "; "));
  add("server ", run.server());
  add("policy ", run.policy());
  for (const v1::Label& label : run.labels())
    parts.push_back(StrCat(label.key(), "=", label.value()));
  return Printable(absl::StrJoin(parts, ", "));
}

Phrases ProvenanceTexts(const Report& head) {
  constexpr int kMostShown = 4;
  Phrases texts;
  const auto add = [&](const auto& items, const char* what, const auto& text_of) {
    std::ranges::transform(items | std::views::take(kMostShown), std::back_inserter(texts),
                           text_of);
    if (items.size() <= kMostShown) return;
    texts.push_back(StrCat("and ", CountText(items.size() - kMostShown), " more ", what));
  };
  add(head.runs(), "runs", [](const v1::Run& run) { return "ran " + RunText(run); });
  add(head.files(), "files", [](const v1::InputFile& file) {
    const std::string time = absl::FormatTime(
        "%Y-%m-%dT%H:%M:%SZ", absl::FromUnixNanos(file.modified_nanos()), absl::UTCTimeZone());
    return Printable(StrCat(file.role(), ": ", file.path(), ", ", CountText(file.size_bytes()),
                            " bytes, modified ", time));
  });
  return texts;
}

Phrases TotalRemarks(const ReportView& report) {
  const Report& head = report.head();
  Phrases remarks = PartialTexts(report);
  for (const v1::GateResult& gate : head.total().gates()) remarks.push_back(GateText(gate));
  for (const std::string& note : head.notes()) remarks.push_back(Printable(note));
  return remarks;
}

std::string ErrorUnit(const v1::Summary& summary) {
  return summary.actual_quantized() || summary.expected_quantized() ? "steps" : "ULPs";
}

std::string PassingTolerances(const v1::Summary& summary) {
  const v1::Diagnosis& d = summary.diagnosis();
  // With any other reason, such as a gate, a wider tolerance would still fail.
  if (summary.reasons_size() != 1 || summary.reasons(0) == v1::REASON_GATE) return "";
  Phrases choices;
  if (d.passes_auto()) choices.emplace_back("the rule auto, since rounding explains the errors");
  if (summary.reasons(0) != v1::REASON_MISMATCH) return absl::StrJoin(choices, "");
  if (d.has_passing_atol()) choices.push_back("atol " + RoundedUp(d.passing_atol()));
  if (const v1::Options& o = summary.options();
      d.has_passing_atol() && o.has_atol_rms() && o.atol() > 0) {
    choices.push_back("atol-rms " + RoundedUp(d.passing_atol() / o.atol() * o.atol_rms()));
  }
  if (d.has_passing_steps()) choices.push_back("steps " + RoundedUp(d.passing_steps()));
  if (d.has_passing_rtol()) choices.push_back("rtol " + RoundedUp(d.passing_rtol()));
  return absl::StrJoin(choices, ", or with ");
}

bool HasDistinctOutliers(const v1::Summary& summary) {
  const v1::Diagnosis& d = summary.diagnosis();
  return d.has_outliers() && (!std::ranges::equal(d.first_index(), d.outliers().first_index()) ||
                              !std::ranges::equal(d.last_index(), d.outliers().last_index()) ||
                              d.outliers().count() < summary.mismatch_count() / 2);
}

std::array<std::optional<size_t>, 2> FindHighlights(const ReportView& report) {
  const v1::Total& total = report.head().total();
  const std::array layers = {&total.first_failure(), &total.largest_jump().layer()};
  std::array<std::optional<size_t>, 2> found;
  for (size_t which = 0; which < layers.size(); ++which) {
    const v1::Layer& layer = *layers[which];
    for (size_t i = 0; layer.has_pair_id() && !found[which] && i < report.size(); ++i) {
      const std::shared_ptr<const v1::Summary> summary = report.summary(i);
      if (summary->pair_id() == layer.pair_id() && summary->name() == layer.name())
        found[which] = i;
    }
  }
  return found;
}

std::string FirstFailureText(const v1::Total& total) {
  return StrCat("first failure", total.in_name_order() ? " (by name)" : "", ": ",
                LayerText(total.first_failure()));
}

std::string JumpText(const v1::Total& total) {
  const v1::Jump& jump = total.largest_jump();
  const std::string change =
      std::isinf(jump.after())
          ? "the error becomes infinite or NaN"
          : StrCat("relativeL2 goes from ", NumberText(jump.before()), " to ",
                   NumberText(jump.after()), jump.over_baseline() ? " times the baseline's" : "");
  return StrCat("largest jump: ", LayerText(jump.layer()), ", where ", change);
}

}  // namespace tensorcmp
