// The CPU's loops for the metrics are compiled for several instruction sets.
#pragma once

#include "kernels/backend.h"

namespace tensorcmp::cpu {

// One thread takes this many tiles at a time, keeping its thresholds from one to the next.
inline constexpr int kSliceTiles = kPieceElements / kTileElements;
// Starting a slice takes as long as reading a tile, so a large batch's metrics take longer ones.
inline constexpr int kLongSliceTiles = 64;

struct SliceResult {
  Partial partial;
  std::array<RunMask, kLongSliceTiles> mismatch_runs{};
};

// Sums the tile at `start` again if its squares have left fp64's range.
void RescaleTile(const Span& slice, int64_t start, Partial& tile);

struct TileSums : PartialSums {
  friend TileSums Merge(const TileSums& a, const TileSums& b) { return {MergeSums(a, b)}; }
};

// Calls scan_tile(start) for each tile of a slice, which returns the runs that hold a mismatch. It
// leaves the tile's sums in `partial`, with the extrema of all the tiles so far.
template <class ScanTile>
SliceResult ScanTiles(const Span& slice, Partial& partial, const ScanTile& scan_tile) {
  SliceResult result;
  MergeTree<TileSums> tree;
  for (int64_t tile = 0; tile * kTileElements < slice.count; ++tile) {
    result.mismatch_runs[tile] = scan_tile(tile * kTileElements);
    RescaleTile(slice, tile * kTileElements, partial);
    if (slice.count > kTileElements) tree.Add(1, {partial});
  }
  result.partial = slice.count > kTileElements ? Partial{tree.Total(), partial.extrema} : partial;
  return result;
}

// These run the best version that this processor supports. They only read the slice's plan.
SliceResult ScanSlice(const Span& slice, const Thresholds& thresholds);
SliceResult ScanGeneralSlice(const Span& slice, const Thresholds& thresholds);

// Takes every figure, even under a verdict-only plan.
inline SliceResult ScanWholeSlice(const Span& slice, const Thresholds& thresholds) {
  return (slice.tally->plan().is_general ? ScanGeneralSlice : ScanSlice)(slice, thresholds);
}

// Returns that version's name, such as "AVX2".
const char* InstructionSet();

}  // namespace tensorcmp::cpu
