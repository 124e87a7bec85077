// The sums, counts and extrema of some of a pair's elements.
#pragma once

#include "kernels/extrema.h"

namespace tensorcmp {

// Elements are cut into tiles by index, and tiles are merged in one fixed binary tree. That makes
// every sum independent of threads, chunks and alignment.
inline constexpr int kTileElements = 8192;
// Loops take a tile one run at a time, and note the runs with a mismatch in one 32-bit mask.
inline constexpr int kRunElements = 256;
using RunMask = uint32_t;
static_assert(kTileElements / kRunElements == 32);

// The first eight cover the finite pairs. The last two add up Judgement::term, except that for a
// scaled pair the last adds up the squares of the steps.
enum Sum : uint8_t {
  kSumAbsD,
  kSumD,
  kSumDD,
  kSumX,
  kSumR,
  kSumXX,
  kSumRR,
  kSumXR,
  kSumTerm,
  kSumTermSquared,
  kSumCount,
};

enum Count : uint8_t {
  kNonFinite,
  kNonFiniteMismatches,
  kActualNans,
  kActualInfinities,
  kExpectedNans,
  kExpectedInfinities,
  kUnchecked,
  kMismatches,
  // Positive if that side has a non-zero value in a finite pair. Only kept for f64 operands, whose
  // sum of squares can underflow to zero.
  kActualNonZero,
  kExpectedNonZero,
  kMasked,  // These are in no other count.
  kCountCount,
};

struct alignas(16) Partial {
  std::array<double, kSumCount> sums{};
  std::array<int64_t, kCountCount> counts{};
  // May leave out a value that a loop knew to be beaten elsewhere in the pair.
  std::array<Extremum, kExtremumCount> extrema{};
};

TENSORCMP_HD Partial Merge(const Partial& a, const Partial& b) {
  Partial both;
  for (int i = 0; i < kSumCount; ++i) both.sums[i] = a.sums[i] + b.sums[i];
  for (int i = 0; i < kCountCount; ++i) both.counts[i] = a.counts[i] + b.counts[i];
  for (int i = 0; i < kExtremumCount; ++i) {
    const Extremum first = a.extrema[i], second = b.extrema[i];
    const bool second_wins = second.value == first.value
                                 ? second.element.index < first.element.index
                                 : second.value > first.value;
    both.extrema[i] = second_wins ? second : first;
  }
  return both;
}

// Of so many elements, the pairs that the sums and extrema cover.
inline int64_t FiniteCount(const Partial& partial, int64_t element_count) {
  return element_count - partial.counts[kNonFinite] - partial.counts[kMasked];
}

// Calls add(count) for each count of non-finite pairs that this one belongs to.
template <class Add>
TENSORCMP_HD void CountNonFinite(const Values& v, const Judgement& judgement, const Add& add) {
  add(kNonFinite);
  if (judgement.mismatch) add(kNonFiniteMismatches);
  if (judgement.unchecked) add(kUnchecked);
  if (!std::isfinite(v.x)) add(std::isnan(v.x) ? kActualNans : kActualInfinities);
  if (!std::isfinite(v.r)) add(std::isnan(v.r) ? kExpectedNans : kExpectedInfinities);
}

}  // namespace tensorcmp
