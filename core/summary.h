// From a pair's merged partial result to its summary.
#pragma once

#include "core/options.h"
#include "kernels/logits.h"
#include "kernels/partial.h"

namespace tensorcmp {

// Adds the baseline's figures, from its own pair with expected, before Summarize. It fails if that
// cannot be a good run.
absl::Status SummarizeBaseline(const Plan& plan, const Partial& partial, int64_t element_count,
                               v1::Summary& summary);

// Adds the figures of the rows to a summary that has its shape, before Summarize.
void SummarizeLogits(const RowSums& sums, v1::Summary& summary);

// Adds the figures, warnings, gates and verdict to a summary that has its shape and options.
void Summarize(const PairPlan& pair, const Partial& partial, int64_t element_count,
               v1::Summary& summary);

}  // namespace tensorcmp
