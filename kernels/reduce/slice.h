// Cuts spans into whole subtrees of the merge tree, which are the backends' units of work.
#pragma once

#include <vector>

#include "kernels/backend.h"

namespace tensorcmp {

constexpr int64_t TileCount(int64_t elements) {
  return (elements + kTileElements - 1) / kTileElements;
}

// At most `count` elements, from `skip` elements in. Those are whole tiles.
Span PartOf(const Span& span, int64_t skip, int64_t count);

// Appends slices that each hold a power of two of tiles, up to `max_tiles` (also a power of two),
// and start at a multiple of it.
void CutIntoSlices(const Span& span, int64_t max_tiles, std::vector<Span>& slices);

}  // namespace tensorcmp
