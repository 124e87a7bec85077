// The CUDA backend's sizes. None changes a result. They are calculated, not yet measured on a card.
#pragma once

#include <cstdint>

namespace tensorcmp::cuda {

// Shared memory for one warp's runs in flight. An H100 needs about 32 KiB of loads in flight on
// each SM; 16 warps that each wait on 4 KiB give twice that.
inline constexpr int kStageBudgetBytes = 6 << 10;
inline constexpr int kMaxStages = 4;
// Holds a thread to 128 registers.
inline constexpr int kWarpsPerSm = 16;
// The pre-pass judges one run in this many.
inline constexpr int kRunsPerSample = 64;

// While the host fills one slot, a second is copied and a third compared.
inline constexpr int kSlotCount = 3;
inline constexpr int64_t kSlotBytes = 4 << 20;
inline constexpr int kSlotJobs = 1024;
inline constexpr int kSlotTiles = 16384;
inline constexpr int kSlotListed = 16384;

// The largest slice that is copied (three f64 operands fit a slot), and that is read in place.
inline constexpr int kStagedSliceTiles = 16;
inline constexpr int kResidentSliceTiles = 256;

}  // namespace tensorcmp::cuda
