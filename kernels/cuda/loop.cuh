// The loops share these types. A fast loop takes a step at a time, and has:
//
//   Prepare()     called at the start of a tile, and after a threshold has risen
//   Load(step)    takes this lane's share into registers
//   IsClear()     true only if those are finite and raise no extremum, and match unless counts()
//   Count(step)   if counts(), returns how many of the clear items mismatch, or kUnclear
//   Add()         adds them, once they are all finite, to the sums
//   Finish(sums)  gives the warp's sums to lane 0, and returns whether they are accurate
//
// A step that is unclear first goes through the exact loop, a run at a time.
#pragma once

#include <cub/warp/warp_reduce.cuh>
#include <cuda/functional>

#include "kernels/cuda/seeds.cuh"
#include "kernels/cuda/stage.cuh"

namespace tensorcmp::cuda {

inline constexpr int kUnclear = -1;

// Holds a tile's thresholds in shared memory.
struct TileThresholds {
  Thresholds thresholds;
  Thresholds tie_margins;
  std::array<bool, kExtremumCount> are_attained;

  __device__ void Set(int kind, Seed seed) {
    const double value = thresholds[kind] = seed.value;
    are_attained[kind] = seed.is_attained;
    tie_margins[kind] = TieMargin(value);
  }

  // Until `worst` is above 1, a mismatch would raise it, so a fast loop need not count them.
  __device__ bool NeedsCount(const Plan& plan) const {
    return thresholds[kWorst] > 1 && plan.test == ElementTest::kTolerance &&
           !plan.is_verdict_only && plan.tolerance.base < kInfinity &&
           plan.tolerance.slope < 0x1p100;
  }

  // The result has its sign set if the quotient may exceed a finite threshold.
  template <bool kDropTies>
  __device__ __forceinline__ uint64_t Margin(int kind, Fraction f) const {
    const double slack = fma(thresholds[kind], f.denominator, -f.numerator);
    return BitCast<uint64_t>(kDropTies ? fma(tie_margins[kind], f.denominator, slack) : slack);
  }
};

// Holds what the exact loop found in one lane's items.
struct LaneFindings {
  int over = 0;       // Counts the items beyond the tolerance or the dot product's limit.
  int unchecked = 0;  // Counts the items that the dot-product rule cannot check.
  // An entry is negative if the items may raise that extremum.
  std::array<int, kExtremumCount> signs{};
};

__device__ __forceinline__ int SignOf(uint64_t slack) { return static_cast<int>(slack >> 32); }

// Lane 0 gets the result.
template <class T>
__device__ __forceinline__ T WarpSum(T value) {
  __shared__ typename cub::WarpReduce<T>::TempStorage storage;
  return cub::WarpReduce<T>(storage).Sum(value);
}

// Every lane gets the result.
template <class T>
__device__ __forceinline__ T WarpLargest(T value) {
  __shared__ typename cub::WarpReduce<T>::TempStorage storage;
  return __shfl_sync(kAllLanes, cub::WarpReduce<T>(storage).Reduce(value, ::cuda::maximum<>{}), 0);
}

// A scan ends with this. `runs` are those that hold a mismatch.
__device__ __forceinline__ void PublishTile(const Scratch& scratch, const Job& job, int tile,
                                            const Partial& partial, RunMask runs) {
  WarpCopy(scratch.tile_partials[tile], partial);
  if (Lane() == 0) scratch.tile_mismatches[tile] = {runs, 0};
  OfferExtrema(scratch, job, tile, partial);
}

// Holds a lane's share of one operand of a step. Which elements those are is the same for both
// operands, and otherwise does not matter to a fast loop.
template <class T, class StepType, int kNeighbours>
struct LaneWords {
  static constexpr int kCount = StepType::kElements / kWarp * T::kBytes / 4;
  static constexpr int kTogether = kNeighbours * T::kBytes / 4;
  struct alignas(4 * kTogether) Load {
    unsigned words[kTogether];
  };

  __device__ __forceinline__ void Read(const std::byte* operand) {
#pragma unroll
    for (int i = 0; i < kCount; i += kTogether) {
      const Load load = reinterpret_cast<const Load*>(operand)[i / kTogether * kWarp + Lane()];
#pragma unroll
      for (int j = 0; j < kTogether; ++j) words[i + j] = load.words[j];
    }
  }

  __device__ __forceinline__ bool HasBitsOf(const LaneWords& other) const {
    unsigned bits = 0;
#pragma unroll
    for (int i = 0; i < kCount; ++i) bits |= words[i] ^ other.words[i];
    return bits == 0;
  }

  unsigned words[kCount];
};

}  // namespace tensorcmp::cuda
