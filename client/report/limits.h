// Says how near a tensor is to failing, in one unit for every rule and gate.
#pragma once

#include <string>
#include <vector>

#include "tensorcmp/v1/report.pb.h"

namespace tensorcmp {

struct LimitUse {
  std::string limit;  // It is a figure's name, or a gate.
  double share;       // It is 0 for equal tensors, and 1 at the limit.
};

// Rules such as exact have no limit that can be approached.
std::vector<LimitUse> LimitUses(const v1::Summary& summary);
std::vector<LimitUse> LimitUses(const v1::GateResult& gate);

// Returns the largest share. It is infinite for a failure that no share explains, such as a NaN.
double LargestShare(const std::vector<LimitUse>& uses, v1::Verdict verdict);

// Returns whether actual has more NaNs or more infinities than expected.
inline bool HasNewNonFinite(const v1::Summary& summary) {
  return summary.actual_nan_count() > summary.expected_nan_count() ||
         summary.actual_inf_count() > summary.expected_inf_count();
}

}  // namespace tensorcmp
