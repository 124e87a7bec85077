// Spans are cut into slices, which are the backends' units of work.
#pragma once

#include <vector>

#include "absl/functional/function_ref.h"
#include "kernels/backend.h"
#include "kernels/reduce/metrics_tally.h"

namespace tensorcmp {

// The span's tally must be that of the metrics.
inline MetricsTally& MetricsOf(const Span& span) { return static_cast<MetricsTally&>(*span.tally); }

// Returns `count` of a span's elements. `skipped` is a multiple of a run if the plan is general.
Span PartOf(Span span, int64_t skipped, int64_t count);

// Returns whether two spans cover the same bytes of an operand, which then need one read.
bool ShareOperand(const Span& a, const Span& b, int role = kExpected);

// Each slice has at most max_tiles(span) tiles, which is a power of two. The metrics' slices are
// whole subtrees of the merge tree. Neighbouring spans that share expected take turns, so that
// their slices find it in the cache or in the staging buffer.
std::vector<Span> CutIntoSlices(std::span<const Span> spans,
                                absl::FunctionRef<int64_t(const Span&)> max_tiles);

}  // namespace tensorcmp
