// Computes the figures of the baseline rule, which limits actual's error by a known-good run's.
#pragma once

#include "core/options/options.h"
#include "core/pass/fills.h"

namespace tensorcmp {

// Call this before Summarize. `good` has the totals of the baseline against expected. The call
// fails if the baseline cannot be a good run.
absl::Status SummarizeBaseline(const PairPlan& pair, const FillTotals& actual,
                               const FillTotals& good, int64_t element_count, v1::Summary& summary);

}  // namespace tensorcmp
