// A verdict does not depend on the order of the elements. So the CPU takes a strided pair in
// patches that are about square, which fit a core's own cache and have long pieces of both rows and
// columns.
#pragma once

#include "kernels/backend.h"
#include "kernels/workers.h"

namespace tensorcmp::cpu {

bool IsViewForVerdict(const Span& span);

// Adds the results of such spans to their tallies.
void ScanViewsForVerdict(std::span<const Span> spans, Workers& workers);

}  // namespace tensorcmp::cpu
