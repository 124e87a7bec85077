// Derives the metrics from the sums.
#pragma once

#include "kernels/reduce/partial.h"
#include "tensorcmp/v1/report.pb.h"

namespace tensorcmp {

// This type's range holds any sum, and the product or quotient of any two.
using Wide = long double;

// Returns the sum of one quantity's squares over the finite pairs.
Wide SumOfSquares(const Partial& partial, Quantity quantity);

// Returns the root mean square over `count` values, or 0 if there are none.
Wide Rms(const Partial& partial, Quantity quantity, int64_t count);

Wide RelativeL2(const Partial& partial);

// Returns how many values were summed for that many finite pairs. A complex pair has two.
inline int64_t SummedCount(const Plan& plan, int64_t finite_count) {
  return plan.types.is_complex() ? 2 * finite_count : finite_count;
}

// `count` is SummedCount, and at least 1.
v1::Metrics MakeMetrics(const Partial& partial, int64_t count);

}  // namespace tensorcmp
