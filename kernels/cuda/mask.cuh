// Removes a run's masked pairs from its stage. It is IsMasked for a whole warp.
#pragma once

#include "kernels/cuda/stage.cuh"

namespace tensorcmp::cuda {

// Returns a bit for each of this lane's items in the run at `start` that lies inside the job.
__device__ __forceinline__ unsigned ExistingItems(const Job& job, int start) {
  if (start + kRunElements <= job.count) return (1U << kItems) - 1;
  unsigned items = 0;
#pragma unroll
  for (int i = 0; i < kItems; ++i) items |= start + Position(i) < job.count ? 1U << i : 0;
  return items;
}

// Returns a bit for each of the word's bytes that is zero.
__device__ __forceinline__ unsigned ZeroBytes(uint32_t word) {
  const uint32_t top_bits = ~(((word & 0x7F7F'7F7F) + 0x7F7F'7F7F) | word) & 0x8080'8080;
  return top_bits * 0x0020'4081 >> 28;  // That moves the four together.
}

// Holds the mask's bytes for a lane's items in registers. They are fetched one run ahead.
class MaskBytes {
 public:
  // The run at `start` may lie past the job's end.
  __device__ __forceinline__ void Fetch(const Job& job, int start) {
#pragma unroll
    for (int group = 0; group < kItems / kGroup; ++group) {
      const int at = start + Position(group * kGroup);
      uint32_t& word = words_[group] = ~0U;
      if (!job.plan.types.Has(kMask)) continue;
      if (at + kGroup <= job.count) {
        word = LoadAs<uint32_t>(job.data[kMask] + at, 0);
        continue;
      }
      word = 0;
#pragma unroll 1
      for (int i = job.count - 1; i >= at; --i)
        word = word << 8 | LoadAs<uint8_t>(job.data[kMask], i);
    }
  }

  // Returns a bit for each item whose byte is zero.
  __device__ __forceinline__ unsigned Zeros() const {
    unsigned items = 0;
#pragma unroll
    for (int group = 0; group < kItems / kGroup; ++group)
      items |= ZeroBytes(words_[group]) << group * kGroup;
    return items;
  }

 private:
  uint32_t words_[kItems / kGroup] = {};
};

// Zeroes this lane's masked items in the run at `start`, and returns a bit for each. In the step,
// the run's items start at `first`.
template <class Format>
__device__ __forceinline__ unsigned ClearMasked(const Job& job, const OperandTypes& types,
                                                int start, MaskBytes& bytes, Step<Format>& stage,
                                                int first) {
  unsigned masked = bytes.Zeros();
  bytes.Fetch(job, start + kRunElements);
  if (!std::isnan(job.plan.ignore_below[kActual])) {
    Values items[kItems];
    stage.Read(types, first, items);
#pragma unroll
    for (int i = 0; i < kItems; ++i) masked |= IsIgnored(job.plan, items[i]) ? 1U << i : 0;
  }
  masked &= ExistingItems(job, start);
  if (!__any_sync(kAllLanes, masked != 0)) return 0;
#pragma unroll
  for (int i = 0; i < kItems; ++i) {
    if ((masked >> i & 1) != 0) stage.Clear(types, first + i);
  }
  __syncwarp();
  return masked;
}

}  // namespace tensorcmp::cuda
