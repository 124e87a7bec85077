// Compares one element at a time, with none of the backends' loops or thresholds, on host and
// device. The benchmark checks every report against this.
#pragma once

#include "kernels/reduce/partial.h"
#include "kernels/rules/general.h"

namespace tensorcmp::bench {

struct ReferencePair {
  Plan plan;
  ByRole<const std::byte*> data{};
  int64_t mask_count = 0;  // A mask has the last of the tensor's axes.
};

// One thread's share of the work: elements `first` to `end - 1` of one pair.
struct ReferencePiece {
  int64_t pair = 0, first = 0, end = 0;
};

template <bool kIsScaled>
TENSORCMP_HD void AddElement(const ReferencePair& pair, int64_t index, Partial& partial) {
  const Plan& plan = pair.plan;
  const Element element = kIsScaled ? LoadGeneral(plan, pair.data, 0, index)
                                    : LoadElement(plan.types, pair.data, 0, index);
  const GeneralValues g = kIsScaled ? DecodeGeneral(plan, element)
                                    : GeneralValues{.whole = Decode(plan.types, element)};
  const Values& v = g.whole;
  const Judgement judgement = kIsScaled ? JudgeGeneral(plan, g) : Judge(plan, v);
  partial.counts[kMismatches] += judgement.mismatch;
  if (!IsFinite(v)) return CountNonFinite(v, judgement, [&](Count c) { ++partial.counts[c]; });
  const double e = judgement.term;
  const std::array<double, kSumCount> terms = {std::abs(v.d), v.d,       v.d * v.d, v.x, v.r,
                                               v.x * v.x,     v.r * v.r, v.x * v.r, e,   e * e};
  for (int sum = 0; sum < kSumCount; ++sum) partial.sums[sum] += terms[sum];
  for (int kind = 0; kind < kExtremumCount; ++kind) {
    const double value =
        Quotient(kIsScaled                   ? GeneralFraction(kind, plan, g)
                 : plan.types.count > kBound ? ExtremumFraction<true>(kind, plan, v)
                                             : ExtremumFraction<false>(kind, plan, v));
    if (value > partial.extrema[kind].value) partial.extrema[kind] = {value, element};
  }
}

template <bool kIsScaled = false>
TENSORCMP_HD Partial ComparePiece(const ReferencePair* pairs, const ReferencePiece& piece) {
  const ReferencePair& pair = pairs[piece.pair];
  Partial partial;
  for (int64_t i = piece.first; i < piece.end; ++i) {
    if (pair.mask_count > 0 && pair.data[kMask][i % pair.mask_count] == std::byte{0}) {
      ++partial.counts[kMasked];
    } else {
      AddElement<kIsScaled>(pair, i, partial);
    }
  }
  return partial;
}

}  // namespace tensorcmp::bench
