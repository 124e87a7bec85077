// The fast loops share these types. A loop takes one run at a time, 8 items to a lane, and has:
//
//   Prepare()          called at the start of a tile, and after a threshold has risen
//   Read(stage)        returns whether all of the lane's items are surely finite
//   IsSuspect(item)    after that, whether one of them may not be
//   Add(stage)         adds the items, now all finite, to the sums, and returns their LaneFindings
//   Finish()           gives the lane's sums
//   SawNonZero(role)   whether a side that may be f64 had a value that is not zero
#pragma once

#include "kernels/cuda/stage.cuh"

namespace tensorcmp::cuda {

// Holds a tile's thresholds in shared memory.
struct TileThresholds {
  Thresholds thresholds;
  Thresholds tie_margins;

  __device__ void Set(int kind, double value) {
    thresholds[kind] = value;
    tie_margins[kind] = TieMargin(value);
  }

  // The result has its sign set if the quotient may exceed a finite threshold.
  template <bool kDropTies>
  __device__ __forceinline__ uint64_t Margin(int kind, Fraction f) const {
    const double slack = fma(thresholds[kind], f.denominator, -f.numerator);
    return BitCast<uint64_t>(kDropTies ? fma(tie_margins[kind], f.denominator, slack) : slack);
  }
};

// Holds what a fast loop found in one lane's items.
struct LaneFindings {
  int over = 0;       // Counts the items beyond the tolerance or the dot product's limit.
  int unchecked = 0;  // Counts the items that the dot-product rule cannot check.
  // An entry is negative if the items may raise that extremum.
  std::array<int, kExtremumCount> signs{};
};

__device__ __forceinline__ int SignOf(uint64_t slack) { return static_cast<int>(slack >> 32); }

}  // namespace tensorcmp::cuda
