// The figures of the rule baseline, which holds actual's error to that of a known-good run.
#pragma once

#include "core/options/options.h"
#include "core/pass/fills.h"

namespace tensorcmp {

// Adds them to a summary, before Summarize. `good` is the baseline's own pair with expected. It
// fails if that cannot be a good run.
absl::Status SummarizeBaseline(const PairPlan& pair, const FillTotals& actual,
                               const FillTotals& good, int64_t element_count, v1::Summary& summary);

}  // namespace tensorcmp
