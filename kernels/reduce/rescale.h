// Sums a tile again, with its values scaled, if their squares have left fp64's range. Only f64
// values can do that, and seldom do, so the fast loops pay nothing for it. The same code serves a
// tile whose sums a narrower loop could not keep accurate.
#pragma once

#include "kernels/reduce/partial.h"
#include "kernels/rules/general.h"

namespace tensorcmp {

// The ranges that a tile needs, from its sums as they are. Between these limits, what underflowed
// is too small to matter, and no number of tiles adds up to an overflow.
TENSORCMP_HD Ranges RangesOf(const PartialSums& tile) {
  if (tile.needs_new_sums) return {};
  const auto range = [&](Sum squares, bool is_non_zero) -> int8_t {
    if (!(tile.sums[squares] <= 0x1p900)) return 1;
    return is_non_zero && tile.sums[squares] < 0x1p-900 ? -1 : 0;
  };
  return {range(kSumXX, tile.counts[kActualNonZero] > 0),
          range(kSumRR, tile.counts[kExpectedNonZero] > 0), range(kSumDD, tile.sums[kSumAbsD] > 0)};
}

TENSORCMP_HD bool NeedsNewSums(const PartialSums& tile) {
  const Ranges ranges = RangesOf(tile);
  return tile.needs_new_sums ||
         (ranges[kOfActual] | ranges[kOfExpected] | ranges[kOfDifference]) != 0;
}

// Adds the element at `position` to the sums before kSumTerm, unless it is masked or not finite.
TENSORCMP_HD void AddRescaled(const Plan& plan, const ByRole<const std::byte*>& data,
                              int64_t position, const Ranges& ranges, Sums& sums) {
  const GeneralValues g = ValuesAt(plan, data, position);
  if (!IsFinite(g.whole) || IsMasked(plan, data, position, g.whole)) return;
  const auto factor = [&](int quantity) {
    return ranges[quantity] == 0 ? 1 : ranges[quantity] < 0 ? kRangeStep : 1 / kRangeStep;
  };
  const auto add = [&](const Values& v) {
    const double by = factor(kOfDifference);
    const double d = std::isinf(v.d) ? v.x * by - v.r * by : v.d * by;
    sums[kSumAbsD] += std::fabs(d);
    AddSignedSums({v.x * factor(kOfActual), v.r * factor(kOfExpected), d}, sums);
  };
  add(g.real);
  if (plan.general.is_complex) add(g.imaginary);
}

}  // namespace tensorcmp
