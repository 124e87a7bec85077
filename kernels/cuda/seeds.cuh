// Seeds tell every tile of a pair the largest values that the pre-pass saw, and where.
#pragma once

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

// Here and below, `tile` indexes Scratch's per-tile arrays.
__device__ __forceinline__ void OfferSeed(const Scratch& scratch, const Job& job, int tile,
                                          int kind, double value) {
  scratch.tile_samples[tile][kind] = value;
  const auto bits = BitCast<SeedKey>(value);
  const SeedKey cut = (bits & kKeyValueBits) == bits ? 0 : kKeyIsTruncated;
  atomicMax(&scratch.jobs[job.sample_job].seed_keys[kind], (bits | cut | kKeyTileBits) - tile);
}

struct Seed {
  double value;      // A tile's elements must exceed this to matter.
  bool is_attained;  // If so, it is 0, infinity or some element's quotient.
};

__device__ __forceinline__ Seed SeededThreshold(const Scratch& scratch, const Job& job, int tile,
                                                int kind) {
  const SeedKey key = scratch.jobs[job.sample_job].seed_keys[kind];
  if (key == 0) return {job.earlier[kind], true};
  const auto sampled_tile = static_cast<int>(~key & kKeyTileBits);
  const double value = (key & kKeyIsTruncated) != 0 ? scratch.tile_samples[sampled_tile][kind]
                                                    : BitCast<double>(key & kKeyValueBits);
  if (value <= job.earlier[kind]) return {job.earlier[kind], true};
  return {sampled_tile < tile ? value : JustBelow(value), sampled_tile < tile};
}

}  // namespace tensorcmp::cuda
