#include "core/summary/summary.h"

#include <algorithm>

#include "core/options/rules.h"
#include "core/summary/elements.h"
#include "core/summary/metrics.h"
#include "core/tensor/types.h"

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
  const v1::Options& options = pair.in_force;
  if (options.baseline_metric() == v1::BASELINE_METRIC_RELATIVE_L2) return;
  const TypeInfo& actual = Info(pair.plan.types.of[kActual]);
  const TypeInfo& expected = Info(pair.plan.types.of[kExpected]);
  if (options.has_rtol() && pair.rtol_is_default && !pair.plan.types.is_scaled() &&
      actual.default_rtol > 0 && actual.fraction_bits < expected.fraction_bits) {
    summary.add_warnings(v1::WARNING_NARROWER_ACTUAL);
  }
  const auto count = static_cast<double>(summary.finite_count());
  const double atol = options.has_steps()
                          ? options.steps() * std::sqrt(partial.sums[kSumTermSquared] / count)
                          : options.atol();
  const Wide size = Rms(partial, kOfExpected, summary.finite_count());
  if (size > 0 && size <= atol) summary.add_warnings(v1::WARNING_ATOL_EXCEEDS_DATA);
}

void AddSwallowed(const StepSizes& steps, v1::Summary& summary) {
  const auto& dims = summary.shape().dims();
  const Dims index = CoordinatesOf(steps.swallowed_index, Dims(dims.begin(), dims.end()));
  summary.mutable_swallowed()->set_step(steps.swallowing);
  summary.mutable_swallowed()->mutable_index()->Assign(index.begin(), index.end());
}

}  // namespace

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

bool IsVacuousPass(const PairPlan& pair, const Partial& partial, int64_t element_count) {
  const auto is_vacuous = RuleOf(pair.in_force).is_vacuous;
  return is_vacuous != nullptr && is_vacuous(pair, partial, FiniteCount(partial, element_count));
}

void Summarize(const PairPlan& pair, const Partial& partial, int64_t element_count,
               v1::Summary& summary) {
  AddCounts(pair.plan, partial, element_count, summary);
  if (summary.finite_count() > 0) {
    *summary.mutable_metrics() =
        MakeMetrics(partial, SummedCount(pair.plan, summary.finite_count()));
    AddExtrema(pair.plan, partial, summary);
  }
  AddWarnings(pair, partial, summary);
  RuleOf(pair.in_force).conclude(partial, summary);
  if (element_count > 0 && ComparedCount(summary) == 0 && summary.reasons().empty()) {
    summary.add_reasons(v1::REASON_EMPTY);
  }
  if (summary.reasons().empty() && IsVacuousPass(pair, partial, element_count)) {
    summary.add_reasons(v1::REASON_TOLERANCE_EXCEEDS_DATA);
    if (pair.plan.types.is_scaled()) AddSwallowed(partial.steps, summary);
  }
  if (element_count > 0) {
    for (const Gate& gate : pair.gates) *summary.add_gates() = gate.Apply(summary);
    if (!std::ranges::all_of(summary.gates(), &v1::GateResult::passed)) {
      summary.add_reasons(v1::REASON_GATE);
    }
  }
  summary.set_verdict(summary.reasons().empty() ? v1::VERDICT_PASS : v1::VERDICT_FAIL);
}

}  // namespace tensorcmp
