// Every number that tunes the CUDA backend. None changes a result. The defaults are calculated for
// an H100, not measured; the benchmark's tuning rows try others on a card.
#pragma once

#include <cstdint>

namespace tensorcmp::cuda {

struct Tuning {
  // The pre-pass judges one run in this many: a power of two, and at least a tile's 32.
  int runs_per_sample = 128;
  // Up to this many tiles take one launch, with no seeds and no merge kernel. At most kSlotJobs.
  int small_tiles = 256;
  // The most tiles that one group of launches takes, from 256 to kMaxSlotTiles.
  int slot_tiles = 16384;
  // While the host fills one slot, a second is copied and a third compared.
  int slot_count = 3;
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
inline constexpr int kMaxSliceTiles = 256;
inline constexpr int kMaxSlotTiles = 16384;
inline constexpr int kSlotJobs = 1024;
inline constexpr int kSlotListed = 16384;
// The results of all reductions but the metrics share this much.
inline constexpr int kSlotResultBytes = 2 << 20;

}  // namespace tensorcmp::cuda
