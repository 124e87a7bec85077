// From sums to metrics.
#pragma once

#include "kernels/reduce/partial.h"
#include "tensorcmp/v1/report.pb.h"

namespace tensorcmp {

// Its range holds any sum, and the product or quotient of any two.
using Wide = long double;

// The sum of one quantity's squares over the finite pairs.
Wide SumOfSquares(const Partial& partial, Quantity quantity);

// The root mean square over so many values, or 0 for none.
Wide Rms(const Partial& partial, Quantity quantity, int64_t count);

Wide RelativeL2(const Partial& partial);

// How many values the sums have for so many finite pairs. A complex pair has two.
inline int64_t SummedCount(const Plan& plan, int64_t finite_count) {
  return plan.types.is_complex() ? 2 * finite_count : finite_count;
}

// `count` is SummedCount, and at least 1.
v1::Metrics MakeMetrics(const Partial& partial, int64_t count);

}  // namespace tensorcmp
