// Turns a pair's merged partial result into its summary.
#pragma once

#include "core/options/options.h"
#include "core/pass/fills.h"
#include "kernels/reduce/logits.h"
#include "kernels/reduce/partial.h"

namespace tensorcmp {

// Adds the figures of the rows to a summary that has its shape, before Summarize.
void SummarizeLogits(const RowSums& sums, v1::Summary& summary);

// Returns whether a pair that its rule passes must fail with REASON_TOLERANCE_EXCEEDS_DATA.
bool IsVacuousPass(const PairPlan& pair, const Partial& partial, int64_t element_count);

// Adds the figures, warnings, gates and verdict to a summary that has its shape and options.
void Summarize(const PairPlan& pair, const Partial& partial, int64_t element_count,
               v1::Summary& summary);

// Fails if the baseline, which has these totals against expected, has a NaN or an infinity of its
// own.
absl::Status CheckBaseline(const v1::Options& options, const Partial& good);

// Fails if a baseline with these figures would allow anything.
absl::Status CheckBaselineIsNear(const v1::AutoFigures& good);

// Adds the rule baseline's figures, before Summarize. `good` has the totals of the baseline against
// expected. The call fails if the baseline cannot be a good run.
absl::Status SummarizeBaseline(const PairPlan& pair, const FillTotals& actual,
                               const FillTotals& good, int64_t element_count, v1::Summary& summary);

}  // namespace tensorcmp
