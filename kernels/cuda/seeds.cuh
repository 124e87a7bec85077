// Seeds tell a tile the largest values that the pre-pass and the finished tiles of its pair saw,
// and where. Which of them it gets depends on timing, but they only save work: they never change a
// result.
#pragma once

#include <cuda/atomic>

#include "kernels/cuda/launch.h"

namespace tensorcmp::cuda {

// A key is a value with its lowest bits replaced by a tile's number, counted downwards. Doubles
// that are not negative are ordered as their bits are, so one atomic maximum picks a value that is
// the largest or very near it, and among equal ones the earliest.
inline constexpr SeedKey kKeyTileBits = kMaxSlotTiles - 1;
static_assert((kMaxSlotTiles & kKeyTileBits) == 0);
// The next bit says that the key truncated the value, which must then be looked up.
inline constexpr SeedKey kKeyIsTruncated = kMaxSlotTiles;
inline constexpr SeedKey kKeyValueBits = ~(kKeyIsTruncated | kKeyTileBits);

template <class T>
using SharedByTiles = ::cuda::atomic_ref<T, ::cuda::thread_scope_device>;

// Here and below, `tile` indexes Scratch's per-tile arrays. A tile's later offer is no smaller, so
// it also serves whoever still holds the key of the earlier one.
__device__ __forceinline__ void OfferSeed(const Scratch& scratch, const Job& job, int tile,
                                          int kind, double value) {
  SharedByTiles<double>(scratch.tile_samples[tile][kind])
      .store(value, ::cuda::memory_order_relaxed);
  const auto bits = BitCast<SeedKey>(value);
  const SeedKey cut = (bits & kKeyValueBits) == bits ? 0 : kKeyIsTruncated;
  SharedByTiles<SeedKey>(scratch.jobs[job.sample_job].seed_keys[kind])
      .fetch_max((bits | cut | kKeyTileBits) - tile, ::cuda::memory_order_release);
}

// The warp offers the extrema that its tile has raised.
__device__ __forceinline__ void OfferExtrema(const Scratch& scratch, const Job& job, int tile,
                                             const Partial& partial) {
  const int kind = static_cast<int>(threadIdx.x);
  if (scratch.has_seeds && kind < kExtremumCount && partial.extrema[kind].value > 0)
    OfferSeed(scratch, job, tile, kind, partial.extrema[kind].value);
}

struct Seed {
  double value;      // A tile's elements must exceed this to matter.
  bool is_attained;  // If so, it is 0, infinity or some element's quotient.
};

__device__ __forceinline__ Seed SeededThreshold(const Scratch& scratch, const Job& job, int tile,
                                                int kind) {
  if (!scratch.has_seeds) return {job.earlier[kind], true};
  const SeedKey key = SharedByTiles<SeedKey>(scratch.jobs[job.sample_job].seed_keys[kind])
                          .load(::cuda::memory_order_acquire);
  if (key == 0) return {job.earlier[kind], true};
  const auto sampled_tile = static_cast<int>(~key & kKeyTileBits);
  const double value = (key & kKeyIsTruncated) != 0
                           ? SharedByTiles<double>(scratch.tile_samples[sampled_tile][kind])
                                 .load(::cuda::memory_order_relaxed)
                           : BitCast<double>(key & kKeyValueBits);
  if (value <= job.earlier[kind]) return {job.earlier[kind], true};
  return {sampled_tile < tile ? value : JustBelow(value), sampled_tile < tile};
}

}  // namespace tensorcmp::cuda
