// The sums, counts and extrema of some of a pair's elements.
#pragma once

#include "kernels/reduce/extrema.h"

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

// The values that are summed: x, r and d.
enum Quantity : uint8_t { kOfActual, kOfExpected, kOfDifference, kQuantityCount };

// A quantity's sums are those of its values times kRangeStep to the power of minus its range. The
// range is 0 unless f64 values' squares would underflow (-1) or overflow (1). See rescale.h.
using Ranges = std::array<int8_t, kQuantityCount>;
inline constexpr double kRangeStep = 0x1p600;

using Sums = std::array<double, kSumCount>;

TENSORCMP_HD constexpr Sum SquaresOf(int quantity) {
  return quantity == kOfActual ? kSumXX : quantity == kOfExpected ? kSumRR : kSumDD;
}

// Of a scaled pair: the largest step that resolves its element, and the largest that has swallowed
// one, with the first index that has it. See general.h.
struct StepSizes {
  double resolved = 0, swallowing = 0;
  int64_t swallowed_index = 0;
};

TENSORCMP_HD bool Beats(double value, int64_t index, double other_value, int64_t other_index) {
  return value == other_value ? index < other_index : value > other_value;
}

TENSORCMP_HD StepSizes MergeSteps(const StepSizes& a, const StepSizes& b) {
  StepSizes both = Beats(b.swallowing, b.swallowed_index, a.swallowing, a.swallowed_index) ? b : a;
  both.resolved = Larger(a.resolved, b.resolved);
  return both;
}

// All of a partial result but its extrema.
struct PartialSums {
  Sums sums{};
  std::array<int64_t, kCountCount> counts{};
  Ranges ranges{};
  bool needs_new_sums = false;  // If so, some tile's sums are unusable. See rescale.h.
  StepSizes steps;
};

struct alignas(16) Partial : PartialSums {
  // May leave out a value that a loop knew to be beaten elsewhere in the pair.
  std::array<Extremum, kExtremumCount> extrema{};
};

// The sums in other ranges, none of which is lower unless its quantity is all zeros.
TENSORCMP_HD Sums SumsIn(const PartialSums& partial, const Ranges& ranges) {
  const auto factor = [&](int quantity) {
    const int rise = ranges[quantity] - partial.ranges[quantity];
    return rise <= 0 ? 1 : rise == 1 ? 1 / kRangeStep : 0;
  };
  const double x = factor(kOfActual), r = factor(kOfExpected), d = factor(kOfDifference);
  const Sums& s = partial.sums;
  return {s[kSumAbsD] * d, s[kSumD] * d,      s[kSumDD] * d * d, s[kSumX] * x,
          s[kSumR] * r,    s[kSumXX] * x * x, s[kSumRR] * r * r, s[kSumXR] * x * r,
          s[kSumTerm],     s[kSumTermSquared]};
}

TENSORCMP_HD PartialSums MergeSums(const PartialSums& a, const PartialSums& b) {
  PartialSums both;
  bool ranges_differ = false;
  for (int i = 0; i < kQuantityCount; ++i) {
    const bool takes_b =
        a.sums[SquaresOf(i)] == 0 || (b.sums[SquaresOf(i)] != 0 && b.ranges[i] > a.ranges[i]);
    both.ranges[i] = takes_b ? b.ranges[i] : a.ranges[i];
    ranges_differ |= a.ranges[i] != b.ranges[i];
  }
  Sums a_sums = a.sums, b_sums = b.sums;
  if (ranges_differ) a_sums = SumsIn(a, both.ranges), b_sums = SumsIn(b, both.ranges);
  for (int i = 0; i < kSumCount; ++i) both.sums[i] = a_sums[i] + b_sums[i];
  both.steps = MergeSteps(a.steps, b.steps);
  both.needs_new_sums = a.needs_new_sums || b.needs_new_sums;
  for (int i = 0; i < kCountCount; ++i) both.counts[i] = a.counts[i] + b.counts[i];
  return both;
}

TENSORCMP_HD Partial Merge(const Partial& a, const Partial& b) {
  Partial both{MergeSums(a, b)};
  for (int i = 0; i < kExtremumCount; ++i) {
    const Extremum first = a.extrema[i], second = b.extrema[i];
    const bool second_wins =
        Beats(second.value, second.element.index, first.value, first.element.index);
    both.extrema[i] = second_wins ? second : first;
  }
  return both;
}

// Every sum of a finite pair but that of abs(d).
TENSORCMP_HD void AddSignedSums(const Values& v, Sums& sums) {
  sums[kSumD] += v.d;
  sums[kSumX] += v.x;
  sums[kSumR] += v.r;
  sums[kSumDD] = std::fma(v.d, v.d, sums[kSumDD]);
  sums[kSumXX] = std::fma(v.x, v.x, sums[kSumXX]);
  sums[kSumRR] = std::fma(v.r, v.r, sums[kSumRR]);
  sums[kSumXR] = std::fma(v.x, v.r, sums[kSumXR]);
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
