// Finds the best few scores of up to a tile. A sorted list would cost a missed branch at each step.
#if defined(TENSORCMP_TOP_SCORES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TENSORCMP_TOP_SCORES_INL
#undef TENSORCMP_TOP_SCORES_INL
#else
#define TENSORCMP_TOP_SCORES_INL
#endif

#include <algorithm>
#include <bit>

#include "kernels/cpu/decode-inl.h"
#include "kernels/reduce/logits.h"

HWY_BEFORE_NAMESPACE();
namespace tensorcmp::cpu::HWY_NAMESPACE {

// Lanes from `left` on are minus infinity.
HWY_INLINE Vec LoadScores(const double* scores, int left) {
  if (HWY_LIKELY(left >= kLanes)) return hn::LoadU(kDoubles, scores);
  return hn::LoadNOr(Splat(-kInfinity), kDoubles, scores, left);
}

class TopFinder {
 public:
  explicit TopFinder(int top_k) : top_k_(top_k) {}

  // Fills `tops`, best first. If a score is NaN, the list may lack others.
  void Find(const double* scores, int count, int64_t first_column, Score* tops) {
    const int found = Collect(scores, count, Floor(scores, count));
    const auto score = [&](int i) {
      return Score{scores[columns_[i]], first_column + columns_[i]};
    };
    std::fill_n(tops, top_k_, Score{});
    if (found > kMaxRanked) {
      const auto beats = [&](int a, int b) { return Beats({scores[a], a}, {scores[b], b}); };
      std::partial_sort(columns_, columns_ + top_k_, columns_ + found, beats);
      for (int i = 0; i < top_k_; ++i) tops[i] = score(i);
      return;
    }
    for (int i = 0; i < found; ++i) values_[i] = scores[columns_[i]];
    Score unwanted;
    for (int first = 0; first < found; first += kLanes) {
      const Vec own = LoadScores(values_ + first, found - first);
      const Vec places = hn::Iota(kDoubles, first);
      Vec ranks = Splat(0);
      for (int i = 0; i < found; ++i) {
        const Vec other = Splat(values_[i]);
        const Mask wins_tie = hn::And(hn::Eq(other, own), hn::Lt(Splat(i), places));
        ranks = hn::MaskedAddOr(ranks, hn::Or(hn::Gt(other, own), wins_tie), ranks, Splat(1));
      }
      alignas(HWY_ALIGNMENT) double each[kLanes];
      hn::Store(ranks, kDoubles, each);
      for (int i = first; i < std::min(found, first + kLanes); ++i) {
        const auto rank = static_cast<int>(each[i - first]);
        *(rank < top_k_ ? tops + rank : &unwanted) = score(i);
      }
    }
  }

 private:
  static constexpr int kMaxRanked = kMaxTopK + 32;

  // Returns a finite score that the top_k best reach and few others do: the kth best lane maximum.
  double Floor(const double* scores, int count) {
    const int groups = (top_k_ + kLanes - 1) / kLanes + 1;
    const int size = count / (groups * 2 * kLanes) * 2 * kLanes;
    if (size == 0) return -kLargest;
    for (int group = 0; group < groups; ++group, scores += size) {
      Vec even = Splat(-kLargest), odd = even;
      for (int i = 0; i < size; i += 2 * kLanes) {
        even = hn::Max(even, hn::LoadU(kDoubles, scores + i));
        odd = hn::Max(odd, hn::LoadU(kDoubles, scores + i + kLanes));
      }
      hn::Store(hn::Max(even, odd), kDoubles, values_ + group * kLanes);
    }
    Vec floor = Splat(-kLargest);
    for (int first = 0; first < groups * kLanes; first += kLanes) {
      const Vec own = LoadAt(values_, first);
      Vec reached = Splat(0);
      for (int i = 0; i < groups * kLanes; ++i) {
        reached = hn::MaskedAddOr(reached, hn::Ge(Splat(values_[i]), own), reached, Splat(1));
      }
      floor = hn::IfThenElse(hn::Ge(reached, Splat(top_k_)), hn::Max(floor, own), floor);
    }
    return hn::ReduceMax(kDoubles, floor);
  }

  // Notes the columns whose scores reach the floor, in order. Returns their number.
  int Collect(const double* scores, int count, double floor) {
    int found = 0;
    for (int first = 0; first < count; first += 64) {
      uint64_t bits = 0;
      const auto look = [&](int i, Vec values) HWY_ATTR {
        bits |= hn::BitsFromMask(kDoubles, hn::Ge(values, Splat(floor))) << i;
      };
      const int left = count - first;
      if (left >= 64) {
        HWY_UNROLL(16)
        for (int i = 0; i < 64; i += kLanes) look(i, hn::LoadU(kDoubles, scores + first + i));
      } else {
        for (int i = 0; i < left; i += kLanes) look(i, LoadScores(scores + first + i, left - i));
      }
      for (; bits != 0; bits &= bits - 1) {
        columns_[found++] = static_cast<int16_t>(first + std::countr_zero(bits));
      }
    }
    return found;
  }

  alignas(HWY_ALIGNMENT) double values_[kMaxRanked];
  int16_t columns_[kTileElements];
  const int top_k_;
};

}  // namespace tensorcmp::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
