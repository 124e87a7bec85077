// The pass that atol_rms needs first. It compares expected with itself, under the pair's masks, so
// actual has no say in its own tolerance.
#pragma once

#include "core/options/options.h"
#include "core/pass/fills.h"

namespace tensorcmp {

constexpr bool IsReadForRms(int role) {
  return role == kExpected || role == kMask || role == kExpectedScale || role == kExpectedZero;
}

// The pass's plan, from the pair's.
Plan RmsPlan(const Plan& plan);

// Completes a span that has only the operands that the pass reads.
void MirrorExpected(Span& span);

// Sets the pair's atol from the pass's result.
absl::Status ApplyRms(const FillTotals& totals, int64_t element_count, PairPlan& pair);

}  // namespace tensorcmp
