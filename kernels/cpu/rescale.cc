#include "kernels/reduce/rescale.h"

#include <algorithm>

#include "kernels/cpu/scan.h"

namespace tensorcmp::cpu {

void RescaleTile(const Span& slice, int64_t start, Partial& tile) {
  if (!NeedsNewSums(tile)) return;
  tile.ranges = RangesOf(tile);
  std::fill_n(tile.sums.begin(), kSumTerm, 0);
  for (int64_t i = start; i < std::min(start + kTileElements, slice.count); ++i) {
    AddRescaled(slice.tally->plan(), slice.data, i, tile.ranges, tile.sums);
  }
}

}  // namespace tensorcmp::cpu
