// Removes a run's masked pairs from its stage. It is IsMasked for a whole warp.
#pragma once

#include "kernels/cuda/loop.cuh"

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

enum class Coverage : uint8_t { kNone, kSome, kAll };

// Says how much of the step at `start` may be masked. Most steps of an attention mask need no more.
template <class StepType>
__device__ __forceinline__ Coverage CoverageOf(const Job& job, int start, StepType& step) {
  if (!std::isnan(job.plan.ignore_below[kActual]) || start + StepType::kElements > job.count)
    return Coverage::kSome;
  if (!job.plan.types.Has(kMask)) return Coverage::kNone;
  LaneWords<Type<DType::kBool>, StepType, kItems> mask;
  mask.Read(step.Operand(kMask));
  unsigned kept = 0, zeros = 0;
#pragma unroll
  for (const unsigned word : mask.words) kept |= word, zeros |= ZeroBytes(word);
  if (__all_sync(kAllLanes, zeros == 0)) return Coverage::kNone;
  return __all_sync(kAllLanes, kept == 0) ? Coverage::kAll : Coverage::kSome;
}

// Zeroes this lane's masked items in the run at `start`, and returns a bit for each. In the step,
// the run's items start at `first`.
template <class Format>
__device__ __forceinline__ unsigned ClearMasked(const Job& job, const OperandTypes& types,
                                                int start, Step<Format>& stage, int first) {
  unsigned masked = 0;
  if (job.plan.types.Has(kMask)) {
#pragma unroll
    for (int item = 0; item < kItems; item += kGroup) {
      masked |= ZeroBytes(LoadAs<uint32_t>(stage.Operand(kMask), Position(first + item) / kGroup))
                << item;
    }
  }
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
