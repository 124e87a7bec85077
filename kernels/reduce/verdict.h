// A verdict-only scan spares an assertion the metrics that it would drop on a pass.
//
// Its plan has ElementTest::kTolerance and no mask. A backend that has no such loop for the types
// runs the full one. Either way, this much of the resulting partial can be relied on:
//
// - kMismatches is positive exactly if an element mismatches. If so, nothing else holds.
// - kSumDD and kSumRR cover the same finite pairs. The first is at least the true sum and the
//   second at most that, apart from fp64's rounding. Under a default atol, a finite pair is left
//   out only if abs(d) <= rtol * abs(r) + m, where m is the smallest positive number of its coarser
//   type.
// - `steps.swallowing` is at least the true value, and `steps.resolved` at most that.
#pragma once

#include "kernels/reduce/partial.h"

namespace tensorcmp {

// Turns a tile's sums in f32 into such bounds. No sum has taken more than 2,048 roundings.
TENSORCMP_HD void SetRoughSums(double dd, double rr, Sums& sums) {
  constexpr double kError = 0x1p-12, kUnderflow = kTileElements * 0x1p-149;
  sums[kSumDD] = dd * (1 + kError) + kUnderflow;
  sums[kSumRR] = Larger(rr * (1 - kError) - kUnderflow, 0.0);
}

}  // namespace tensorcmp
