#include <algorithm>

#include "base/text.h"
#include "core/summary/auto.h"
#include "core/summary/elements.h"
#include "core/summary/metrics.h"
#include "core/summary/summary.h"

namespace tensorcmp {
namespace {

// At twice this relativeL2, an output that has lost a quarter of its elements would pass.
constexpr double kMaxBaselineError = 0.25;

// Holds actual's and the baseline's error in one metric, and the limit that follows.
struct LimitedError {
  v1::BaselineMetric metric;
  double actual, baseline, limit;

  double share() const { return Quotient({actual, limit}); }
  bool fails() const { return actual > limit; }
};

// A baseline may happen to be exact. It still stands for a run that rounds to f32, or to f64.
double LeastRelativeError(const OperandTypes& types) {
  const TypeInfo& actual = Info(types.of[kActual]);
  if (actual.kind != Kind::kFloat && actual.kind != Kind::kComplex && !types.is_scaled()) return 0;
  return actual.carrier == DType::kF64 ? 0x1p-52 : 0x1p-23;
}

LimitedError LimitMaxAbs(const PairPlan& pair, const Partial& actual, const Partial& good,
                         double least_relative) {
  const Extremum& largest = actual.extrema[kMaxAbs];
  const double baseline = good.extrema[kMaxAbs].value;
  const double least = least_relative * std::abs(WholeValues(largest.element, pair.plan).r);
  return {v1::BASELINE_METRIC_MAX_ABS, largest.value, baseline,
          pair.in_force.factor() * std::max(baseline, least) + pair.in_force.atol()};
}

LimitedError LimitRelativeL2(const PairPlan& pair, const Partial& actual, const Partial& good,
                             int64_t element_count) {
  const v1::Options& options = pair.in_force;
  const auto baseline = static_cast<double>(RelativeL2(good));
  double slack = options.atol();
  if (options.baseline_metric() == v1::BASELINE_METRIC_BOTH && slack > 0) {
    // With both metrics, atol is in the data's units.
    slack = static_cast<double>(slack / Rms(good, kOfExpected, FiniteCount(good, element_count)));
  }
  const double allowed = std::max(baseline, LeastRelativeError(pair.plan.types));
  return {v1::BASELINE_METRIC_RELATIVE_L2, static_cast<double>(RelativeL2(actual)), baseline,
          std::isinf(slack) ? slack : options.factor() * allowed + slack};
}

absl::Status CheckBaselineIsNear(const v1::Options& options, const Partial& good) {
  const auto relative = static_cast<double>(RelativeL2(good));
  const double largest = good.extrema[kMaxAbs].value;
  const bool is_relative = options.baseline_metric() == v1::BASELINE_METRIC_RELATIVE_L2;
  if ((is_relative ? relative : largest) <= options.atol()) return absl::OkStatus();
  if (relative <= kMaxBaselineError && std::isfinite(largest)) return absl::OkStatus();
  return Invalid(
      "it is so far from expected that it would allow anything (relativeL2 ", NumberText(relative),
      ", maxAbs ", NumberText(largest),
      "); give a run that is known to be good or, if expected is only noise around zero, "
      "an atol that covers it");
}

}  // namespace

absl::Status CheckBaseline(const v1::Options& options, const Partial& good) {
  if (const int64_t wrong = good.counts[kMismatches]; wrong > 0) {
    const bool has_hint = !options.equal_nan() && good.counts[kExpectedNans] > 0;
    return Invalid("it is no known-good run: in ", CountText(wrong),
                   " places it or expected has a NaN or infinity that the other does not match",
                   has_hint ? "; equal_nan lets NaNs match" : "");
  }
  return absl::OkStatus();
}

absl::Status CheckBaselineIsNear(const v1::AutoFigures& good) {
  const double noise = CheckOf(good, v1::AUTO_FIGURE_NOISE).value();
  if (noise <= kMaxBaselineError) return absl::OkStatus();
  return Invalid("it is so far from expected that it would allow anything (noise ",
                 NumberText(noise),
                 "); give a run that is known to be good or, if expected is only noise around "
                 "zero, an atol that covers it");
}

absl::Status SummarizeBaseline(const PairPlan& pair, const FillTotals& actual,
                               const FillTotals& good, int64_t element_count,
                               v1::Summary& summary) {
  const v1::Options& options = pair.in_force;
  TENSORCMP_RETURN_IF_ERROR(CheckBaseline(options, good.whole));
  if (FiniteCount(good.whole, element_count) == 0) return absl::OkStatus();
  const int64_t fills = good.FillCount(element_count);
  const Partial& own = fills > 0 ? actual.unfilled : actual.whole;
  const Partial& other = fills > 0 ? good.unfilled : good.whole;
  TENSORCMP_RETURN_IF_ERROR(CheckBaselineIsNear(options, other));

  v1::BaselineFigures& figures = *summary.mutable_baseline();
  figures.set_baseline_relative_l2(static_cast<double>(RelativeL2(good.whole)));
  if (fills > 0) figures.set_fill_count(fills);
  if (FiniteCount(own, element_count) == 0) return absl::OkStatus();  // Its elements mismatch.
  if (options.factor() * RelativeL2(other) >= 1) summary.add_warnings(v1::WARNING_BASELINE_IS_FAR);

  std::vector<LimitedError> errors;
  if (options.baseline_metric() != v1::BASELINE_METRIC_RELATIVE_L2) {
    errors.push_back(LimitMaxAbs(pair, own, other, LeastRelativeError(pair.plan.types)));
  }
  if (options.baseline_metric() != v1::BASELINE_METRIC_MAX_ABS) {
    errors.push_back(LimitRelativeL2(pair, own, other, element_count));
  }
  // A uniform error ties the two, and a backend's last bit must not choose between them.
  LimitedError nearest = std::ranges::max(errors, {}, [](const LimitedError& e) {
    return std::pair(e.fails(),
                     e.share() * (e.metric == v1::BASELINE_METRIC_MAX_ABS ? 1 + 1e-6 : 1));
  });
  if (fills > 0 && !nearest.fails()) {
    // The fills set no limit for the rest, but must themselves be right to within a rounding.
    const double rounding = std::max(Info(pair.plan.types.of[kActual]).default_rtol,
                                     LeastRelativeError(pair.plan.types));
    const LimitedError of_fills = LimitMaxAbs(pair, actual.whole, good.whole, rounding);
    const bool is_fill = of_fills.actual > own.extrema[kMaxAbs].value;
    if (is_fill && of_fills.fails()) nearest = of_fills;
  }
  figures.set_metric(nearest.metric);
  figures.set_actual_error(nearest.actual);
  figures.set_baseline_error(nearest.baseline);
  figures.set_error_limit(nearest.limit);
  return absl::OkStatus();
}

}  // namespace tensorcmp
