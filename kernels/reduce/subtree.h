// Merges many partial results at once.
#pragma once

#include <span>

#include "kernels/reduce/partial.h"

namespace tensorcmp {

// Gives the bits that a MergeTree would, several times as fast. Their number is a power of two.
Partial MergeSubtree(std::span<const Partial> parts);

}  // namespace tensorcmp
