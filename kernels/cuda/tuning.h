// Every number that tunes the CUDA backend. None changes a result. The defaults are for an H100,
// and the benchmark's tuning rows try others on a card.
#pragma once

#include <cstdint>

namespace tensorcmp::cuda {

struct Tuning {
  // The pre-pass judges one run in this many tiles, or in more if that makes too many runs.
  int tiles_per_sample = 4;
  int sampled_runs = 512;
  // Up to this many tiles take one launch, with no seeds and no merge kernel. At most kSlotJobs.
  int small_tiles = 256;
  // The most tiles that one group of launches takes, from kGroupTiles to kMaxSlotTiles.
  int slot_tiles = 32768;
  // While the host fills one slot, the others wait for their copies and are compared.
  int slot_count = 4;
  // At least a tile of every operand, which is 384 KiB at worst.
  int slot_bytes = 8 << 20;
  // How much one thread copies into a slot at a time.
  int copy_bytes = 256 << 10;
};

// These are fixed when the kernels are compiled.

// A warp fetches at least this much while it compares what it fetched before. An H100 needs about
// 32 KiB of loads in flight on each SM.
inline constexpr int kLeastStepBytes = 3 << 10;
// These hold a thread to 128 and to 168 registers. WarpsPerSm in scan.cuh chooses for each scan.
inline constexpr int kWarpsPerSm = 16;
inline constexpr int kWideWarpsPerSm = 12;
// One block merges this many tiles.
inline constexpr int kGroupTiles = 256;
// The kernels hold a slice's byte offsets in an int.
inline constexpr int kMaxSliceTiles = 8192;
inline constexpr int kMaxSlotTiles = 32768;
// Only the first slot has room for the metrics of more tiles than this. That room is for large
// pairs that are read in place, and one launch of those keeps the GPU busy.
inline constexpr int kNarrowSlotTiles = 2048;
inline constexpr int kSlotJobs = 1024;
inline constexpr int kFewJobs = 12;
inline constexpr int kSlotListed = 16384;
// The results of all reductions but the metrics share this much.
inline constexpr int kSlotResultBytes = 2 << 20;

}  // namespace tensorcmp::cuda
