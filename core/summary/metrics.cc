#include "core/summary/metrics.h"

#include <algorithm>

namespace tensorcmp {
namespace {

// Returns the factor that undoes the rescaling of that quantity's sums.
Wide RangeScale(const Partial& partial, Quantity quantity) {
  const int8_t range = partial.ranges[quantity];
  return range == 0 ? 1 : range > 0 ? kRangeStep : 1 / kRangeStep;
}

double Correlation(Wide product, Wide xx, Wide rr) {
  return std::clamp(static_cast<double>(product / std::sqrt(xx * rr)), -1.0, 1.0);
}

}  // namespace

Wide SumOfSquares(const Partial& partial, Quantity quantity) {
  const Wide unit = RangeScale(partial, quantity);
  return partial.sums[SquaresOf(quantity)] * unit * unit;
}

Wide Rms(const Partial& partial, Quantity quantity, int64_t count) {
  return count > 0 ? std::sqrt(SumOfSquares(partial, quantity) / count) : 0;
}

Wide RelativeL2(const Partial& partial) {
  const Wide dd = SumOfSquares(partial, kOfDifference), rr = SumOfSquares(partial, kOfExpected);
  return dd == 0 ? 0 : rr == 0 ? std::numeric_limits<Wide>::infinity() : std::sqrt(dd / rr);
}

v1::Metrics MakeMetrics(const Partial& partial, int64_t count) {
  const Sums& sums = partial.sums;
  const Wide n = count, relative = RelativeL2(partial), d_unit = RangeScale(partial, kOfDifference);
  v1::Metrics metrics;
  metrics.set_mae(static_cast<double>(sums[kSumAbsD] * d_unit / n));
  metrics.set_mean_error(static_cast<double>(sums[kSumD] * d_unit / n));
  metrics.set_rms(static_cast<double>(Rms(partial, kOfDifference, count)));
  metrics.set_expected_rms(static_cast<double>(Rms(partial, kOfExpected, count)));
  metrics.set_normalized_rms(static_cast<double>(relative / std::sqrt(n)));
  metrics.set_relative_l2(static_cast<double>(relative));
  metrics.set_snr_db(static_cast<double>(0 - 20 * std::log10(relative)));

  // These two do not depend on either side's unit.
  const Wide xx = sums[kSumXX], rr = sums[kSumRR], xr = sums[kSumXR];
  const Wide sum_x = sums[kSumX], sum_r = sums[kSumR];
  metrics.set_cosine(relative == 0 ? 1 : xx == 0 || rr == 0 ? 0 : Correlation(xr, xx, rr));
  const Wide x_spread = xx - sum_x * sum_x / n, r_spread = rr - sum_r * sum_r / n;
  if (x_spread > 1e-9L * xx && r_spread > 1e-9L * rr) {
    metrics.set_pearson(Correlation(xr - sum_x * sum_r / n, x_spread, r_spread));
  }
  return metrics;
}

}  // namespace tensorcmp
