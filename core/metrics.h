// From sums to metrics.
#pragma once

#include <optional>

#include "kernels/partial.h"
#include "tensorcmp/v1/report.pb.h"

namespace tensorcmp {

// `finite_count` is at least 1, and counts a complex pair's two parts.
// A metric whose sums left fp64's range is left out.
v1::Metrics MakeMetrics(const Partial& partial, int64_t finite_count);

// Whether some finite pair has a non-zero expected value.
bool ExpectedIsNonZero(const Partial& partial);

// 0 if no pair is finite, and nothing if the squares have left fp64's range.
std::optional<double> ExpectedRms(const Partial& partial, int64_t finite_count);

}  // namespace tensorcmp
