#include "core/metrics.h"

#include <algorithm>

namespace tensorcmp {
namespace {

// Its range holds the product or quotient of any two sums.
using Wide = long double;

struct SumOfSquares {
  Wide value;
  bool non_zero;  // Whether any term was, before squaring.

  // Above this floor, whatever underflowed is too small to matter.
  bool is_right() const { return !non_zero || (std::isfinite(value) && value >= 1e-301L); }
};

double Correlation(Wide product, Wide xx, Wide rr) {
  return std::clamp(static_cast<double>(product / std::sqrt(xx * rr)), -1.0, 1.0);
}

void SetRelative(Wide relative, Wide n, v1::Metrics& metrics) {
  metrics.set_normalized_rms(static_cast<double>(relative / std::sqrt(n)));
  metrics.set_relative_l2(static_cast<double>(relative));
  metrics.set_snr_db(static_cast<double>(0 - 20 * std::log10(relative)));
}

}  // namespace

bool ExpectedIsNonZero(const Partial& partial) {
  return partial.sums[kSumRR] > 0 || partial.counts[kExpectedNonZero] > 0;
}

std::optional<double> ExpectedRms(const Partial& partial, int64_t finite_count) {
  const SumOfSquares rr{partial.sums[kSumRR], ExpectedIsNonZero(partial)};
  if (!rr.is_right()) return std::nullopt;
  return rr.non_zero ? static_cast<double>(std::sqrt(rr.value / finite_count)) : 0;
}

v1::Metrics MakeMetrics(const Partial& partial, int64_t finite_count) {
  const auto& sums = partial.sums;
  const Wide n = finite_count, xr = sums[kSumXR], sum_x = sums[kSumX], sum_r = sums[kSumR];
  const SumOfSquares dd{sums[kSumDD], sums[kSumAbsD] > 0};
  const SumOfSquares xx{sums[kSumXX], sums[kSumXX] > 0 || partial.counts[kActualNonZero] > 0};
  const SumOfSquares rr{sums[kSumRR], ExpectedIsNonZero(partial)};
  const bool products_are_right = xx.is_right() && rr.is_right() && std::isfinite(xr);

  v1::Metrics metrics;
  if (std::isfinite(sums[kSumAbsD])) {
    metrics.set_mae(static_cast<double>(sums[kSumAbsD] / n));
    metrics.set_mean_error(static_cast<double>(sums[kSumD] / n));
  }
  if (dd.is_right()) metrics.set_rms(static_cast<double>(std::sqrt(dd.value / n)));

  if (!dd.non_zero || !rr.non_zero) {
    SetRelative(dd.non_zero ? std::numeric_limits<Wide>::infinity() : 0, n, metrics);
  } else if (dd.is_right() && rr.is_right()) {
    SetRelative(std::sqrt(dd.value / rr.value), n, metrics);
  }

  if (!dd.non_zero || !xx.non_zero || !rr.non_zero) {
    metrics.set_cosine(dd.non_zero ? 0 : 1);
  } else if (products_are_right) {
    metrics.set_cosine(Correlation(xr, xx.value, rr.value));
  }

  const Wide x_spread = xx.value - sum_x * sum_x / n, r_spread = rr.value - sum_r * sum_r / n;
  if (products_are_right && x_spread > 1e-9L * xx.value && r_spread > 1e-9L * rr.value) {
    metrics.set_pearson(Correlation(xr - sum_x * sum_r / n, x_spread, r_spread));
  }
  return metrics;
}

}  // namespace tensorcmp
