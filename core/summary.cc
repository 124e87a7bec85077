#include "core/summary.h"

#include "core/elements.h"
#include "core/metrics.h"
#include "core/rules.h"
#include "core/text.h"
#include "core/types.h"

namespace tensorcmp {
namespace {

void AddCounts(const Plan& plan, const Partial& partial, int64_t element_count,
               v1::Summary& summary) {
  summary.set_element_count(element_count);
  if (plan.is_masked) summary.set_masked_count(partial.counts[kMasked]);
  summary.set_finite_count(FiniteCount(partial, element_count));
  summary.set_mismatch_count(partial.counts[kMismatches]);
  summary.set_actual_nan_count(partial.counts[kActualNans]);
  summary.set_actual_inf_count(partial.counts[kActualInfinities]);
  summary.set_expected_nan_count(partial.counts[kExpectedNans]);
  summary.set_expected_inf_count(partial.counts[kExpectedInfinities]);
}

void AddExtrema(const Plan& plan, const Partial& partial, v1::Summary& summary) {
  const auto describe = [&](ExtremumKind kind) {
    const Extremum& extremum = partial.extrema[kind];
    return DescribeElement(extremum.element, plan, summary.shape(), extremum.value);
  };
  *summary.mutable_max_abs() = describe(kMaxAbs);
  *summary.mutable_max_rel() = describe(kMaxRel);
  *summary.mutable_max_sym_rel() = describe(kMaxSymRel);
  if (plan.types.is_scaled()) {
    *summary.mutable_max_steps() = describe(kMaxUlp);
  } else if (!plan.types.is_complex()) {
    *summary.mutable_max_ulp() = describe(kMaxUlp);
  }
  if (plan.has_worst) *summary.mutable_worst() = describe(kWorst);
}

void AddWarnings(const PairPlan& pair, const Partial& partial, v1::Summary& summary) {
  if (!pair.in_force.has_rtol() && pair.in_force.baseline_metric() != v1::BASELINE_METRIC_MAX_ABS)
    return;
  const TypeInfo& actual = Info(pair.plan.types.of[kActual]);
  const TypeInfo& expected = Info(pair.plan.types.of[kExpected]);
  if (pair.in_force.has_rtol() && pair.rtol_is_default && !pair.plan.types.is_scaled() &&
      actual.default_rtol > 0 && actual.fraction_bits < expected.fraction_bits) {
    summary.add_warnings(v1::WARNING_NARROWER_ACTUAL);
  }
  const auto rms = [&](Sum squares) {
    return std::sqrt(partial.sums[squares] / static_cast<double>(summary.finite_count()));
  };
  const double atol = pair.in_force.has_steps() ? pair.in_force.steps() * rms(kSumTermSquared)
                                                : pair.in_force.atol();
  if (atol > 0 && ExpectedIsNonZero(partial) && rms(kSumRR) <= atol) {
    summary.add_warnings(v1::WARNING_ATOL_EXCEEDS_DATA);
  }
}

void ApplyGates(const std::vector<Gate>& gates, v1::Summary& summary) {
  bool all_hold = true;
  for (const Gate& gate : gates) {
    v1::GateResult result = gate.Apply(summary);
    all_hold &= result.passed();
    *summary.add_gates() = std::move(result);
  }
  if (!all_hold) summary.add_reasons(v1::REASON_GATE);
}

}  // namespace

absl::Status SummarizeBaseline(const Plan& plan, const Partial& partial, int64_t element_count,
                               v1::Summary& summary) {
  if (const int64_t wrong = partial.counts[kMismatches]; wrong > 0) {
    return Invalid(
        "it is no known-good run: in ", CountText(wrong),
        " places it or expected has a NaN or infinity that the other does not match",
        plan.equal_nan || partial.counts[kExpectedNans] == 0 ? "" : "; equal_nan lets NaNs match");
  }
  const int64_t finite = FiniteCount(partial, element_count);
  if (finite == 0) return absl::OkStatus();
  v1::Summary own;
  *own.mutable_metrics() = MakeMetrics(partial, finite * (plan.types.is_complex() ? 2 : 1));
  own.mutable_max_abs()->set_value(partial.extrema[kMaxAbs].value);
  const std::string_view metric = MetricName(summary.options().baseline_metric());
  const std::optional<double> error = FindFigure(metric)->In(own);
  if (!error || std::isinf(*error)) {
    return Invalid("its ", metric, " is not finite, and so would allow anything");
  }
  summary.mutable_baseline()->set_baseline_error(*error);
  if (own.metrics().has_relative_l2()) {
    summary.mutable_baseline()->set_baseline_relative_l2(own.metrics().relative_l2());
  }
  return absl::OkStatus();
}

void SummarizeLogits(const RowSums& sums, v1::Summary& summary) {
  v1::LogitsFigures& figures = *summary.mutable_logits();
  figures.set_row_count(sums.rows);
  if (sums.rows == 0) return;
  const auto rows = static_cast<double>(sums.rows);
  figures.set_top1_agreement(static_cast<double>(sums.agreeing) / rows);
  figures.set_top_k_overlap(sums.overlap / rows);
  figures.set_mean_kl(sums.kl / rows);
  figures.set_max_kl(sums.largest_kl);
  figures.set_worst_row(sums.worst_row);
  const auto& dims = summary.shape().dims();
  const Dims index = CoordinatesOf(sums.worst_row, Dims(dims.begin(), dims.end() - 1));
  figures.mutable_worst_row_index()->Assign(index.begin(), index.end());
}

void Summarize(const PairPlan& pair, const Partial& partial, int64_t element_count,
               v1::Summary& summary) {
  AddCounts(pair.plan, partial, element_count, summary);
  if (summary.finite_count() > 0) {
    *summary.mutable_metrics() =
        MakeMetrics(partial, summary.finite_count() * (pair.plan.types.is_complex() ? 2 : 1));
    AddExtrema(pair.plan, partial, summary);
  }
  AddWarnings(pair, partial, summary);
  RuleOf(pair.in_force).conclude(partial, summary);
  if (element_count > 0 && ComparedCount(summary) == 0 && summary.reasons().empty()) {
    summary.add_reasons(v1::REASON_EMPTY);
  }
  if (element_count > 0) ApplyGates(pair.gates, summary);
  summary.set_verdict(summary.reasons().empty() ? v1::VERDICT_PASS : v1::VERDICT_FAIL);
}

}  // namespace tensorcmp
