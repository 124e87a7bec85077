// This is the vector form of kernels/reduce/logits.h.
#include <algorithm>
#include <numbers>

#include "kernels/cpu/reduce.h"
#include "kernels/cpu/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/logits.cc"
#include <hwy/foreach_target.h>  // Includes this file again for each instruction set.
//
#include <hwy/highway.h>

#include "kernels/cpu/general_run-inl.h"
#include "kernels/cpu/top_scores-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensorcmp::cpu::HWY_NAMESPACE {
namespace {

// exp(a) is 2^n * exp(f), with f within ln(2) / 2 of 0. Weight's narrow range spares it the steps
// that a general exp needs.
HWY_INLINE Vec VectorWeight(Vec exponent) {
  constexpr int kDegree = 12;
  static constexpr auto kTerms = [] {
    std::array<double, kDegree + 1> terms = {1};
    for (int i = 1; i <= kDegree; ++i) terms[i] = terms[i - 1] / i;
    return terms;
  }();
  const Vec rounder = Splat(0x1.8p52);  // Adding it leaves a whole number in the lowest bits.
  const Vec n = hn::MulAdd(exponent, Splat(std::numbers::log2e), rounder);
  const Vec f = hn::NegMulAdd(hn::Sub(n, rounder), Splat(std::numbers::ln2), exponent);
  const Vec square = hn::Mul(f, f);
  Vec even = Splat(kTerms[kDegree]), odd = Splat(kTerms[kDegree - 1]);
  HWY_UNROLL(8)
  for (int i = kDegree - 2; i >= 0; i -= 2) {
    even = hn::MulAdd(even, square, Splat(kTerms[i]));
    if (i > 0) odd = hn::MulAdd(odd, square, Splat(kTerms[i - 1]));
  }
  const hn::RebindToUnsigned<Doubles> words;
  const auto bits = hn::Add(hn::BitCast(words, hn::MulAdd(odd, f, even)),
                            hn::ShiftLeft<52>(hn::BitCast(words, n)));
  return hn::IfThenElseZero(hn::Ge(exponent, Splat(kLeastExponent)), hn::BitCast(kDoubles, bits));
}

// Softmaxes, lane by lane.
struct LaneSoftmaxes {
  Vec largest[2];
  Vec weights[2] = {Splat(0), Splat(0)};
  Vec gaps = Splat(0), lost = Splat(-kInfinity);
  Vec breaks = Splat(0);  // 1 in a lane that has met a NaN or plus infinity.

  HWY_INLINE void Add(Vec x, Vec r) {
    const Vec b = hn::Sub(x, largest[kActual]), a = hn::Sub(r, largest[kExpected]);
    const Vec weight = VectorWeight(a);
    weights[kActual] = hn::Add(weights[kActual], VectorWeight(b));
    weights[kExpected] = hn::Add(weights[kExpected], weight);
    const Mask is_lost = hn::Eq(x, Splat(-kInfinity));
    lost = hn::IfThenElse(is_lost, hn::Max(lost, r), lost);
    const Mask has_gap = hn::AndNot(is_lost, hn::Gt(weight, Splat(0)));
    gaps = hn::MulAdd(weight, hn::IfThenElseZero(has_gap, hn::Sub(a, b)), gaps);
    const Mask is_sound = hn::And(hn::Lt(x, Splat(kInfinity)), hn::Lt(r, Splat(kInfinity)));
    breaks = hn::IfThenElse(is_sound, breaks, Splat(1));
  }

  template <class Sum, class Largest>
  HWY_INLINE Softmaxes Take(const Sum& sum, const Largest& top) const {
    return {{top(largest[kActual]), top(largest[kExpected])},
            {sum(weights[kActual]), sum(weights[kExpected])},
            sum(gaps),
            top(lost),
            top(breaks) > 0};
  }
};

class TileScorer {
 public:
  explicit TileScorer(const Span& slice)
      : run_(slice),
        finder_(slice.tally->plan().logits.top_k),
        slice_(slice),
        plan_(slice.tally->plan()),
        top_k_(plan_.logits.top_k) {
    for (const Role side : kSides) readers_[side] = {plan_.types.of[side], slice.data[side]};
  }

  void ScoreTile(int64_t start, TileRows& out, Score* tops) {
    const auto count = static_cast<int>(std::min<int64_t>(kTileElements, slice_.count - start));
    for (int at = 0; at < count; at += kRunElements) {
      Decode(start + at, std::min(kRunElements, count - at), at);
    }
    const RowCuts cuts(plan_.logits.row_length, slice_.first + start, count);
    out.ends[kHead] = ScorePart(0, cuts.head, cuts.first_column, tops + TopsAt(top_k_, kHead, 0));
    out.ends[kTail] = ScorePart(count - cuts.tail, cuts.tail, 0, tops + TopsAt(top_k_, kTail, 0));
    const auto length = static_cast<int>(std::min<int64_t>(plan_.logits.row_length, count));
    const int step = length <= kShortRow ? kLanes : 1;
    for (int row = 0; row < cuts.inner_rows; row += step) {
      const int at = cuts.head + row * length;
      const int64_t number = cuts.first_row + 1 + row;
      out.inner = Merge(
          out.inner, length <= kShortRow
                         ? ScoreShortRows(at, length, std::min(step, cuts.inner_rows - row), number)
                         : ScoreRow(at, length, number));
    }
  }

 private:
  // The vector form of ScoresOf.
  void Decode(int64_t start, int count, int at) {
    if (!plan_.is_masked && !plan_.equal_nan && !plan_.types.is_scaled()) {
      for (const Role side : kSides) readers_[side].Read(start, count, &scores_[side][at]);
      return;
    }
    run_.Fill(start, count);
    if (plan_.is_masked) run_.ReplaceMasked(start, count, -kInfinity);
    const auto& sides = run_.parts[0].sides;
    for (int i = 0; i < kRunElements; i += kLanes) {
      const Vec x = LoadAt(sides[kActual].data(), i), r = LoadAt(sides[kExpected].data(), i);
      const Mask stays_out =
          plan_.equal_nan ? hn::And(hn::IsNaN(x), hn::IsNaN(r)) : hn::MaskFalse(kDoubles);
      hn::Store(hn::IfThenElse(stays_out, Splat(-kInfinity), x), kDoubles,
                &scores_[kActual][at + i]);
      hn::Store(hn::IfThenElse(stays_out, Splat(-kInfinity), r), kDoubles,
                &scores_[kExpected][at + i]);
    }
  }

  // Leaves actual's top scores in `tops`, and after them expected's.
  HWY_NOINLINE Softmaxes ScorePart(int at, int count, int64_t first_column, Score* tops) {
    const double *x = &scores_[kActual][at], *r = &scores_[kExpected][at];
    finder_.Find(x, count, first_column, tops);
    finder_.Find(r, count, first_column, tops + top_k_);
    LaneSoftmaxes lanes{{Splat(tops[0].value), Splat(tops[top_k_].value)}};
    for (int i = 0; i < count; i += kLanes) {
      lanes.Add(LoadScores(x + i, count - i), LoadScores(r + i, count - i));
    }
    return lanes.Take([](Vec v) HWY_ATTR { return hn::ReduceSum(kDoubles, v); },
                      [](Vec v) HWY_ATTR { return hn::ReduceMax(kDoubles, v); });
  }

  RowSums ScoreRow(int at, int length, int64_t row) {
    const Softmaxes softmaxes = ScorePart(at, length, 0, tops_);
    return JudgeRow(row, softmaxes, CompareTops(tops_, tops_ + top_k_, top_k_));
  }

  // A row to each lane. An element's rank is the number of those that beat it.
  HWY_NOINLINE RowSums ScoreShortRows(int at, int length, int rows, int64_t first_row) const {
    const hn::RebindToSigned<Doubles> words;
    const auto starts =
        hn::Mul(hn::Min(hn::Iota(words, 0), hn::Set(words, rows - 1)), hn::Set(words, length));
    Vec columns[2][kShortRow];
    LaneSoftmaxes lanes{{Splat(-kInfinity), Splat(-kInfinity)}};
    for (const Role side : kSides) {
      for (int i = 0; i < length; ++i) {
        columns[side][i] = hn::GatherIndex(kDoubles, &scores_[side][at + i], starts);
        lanes.largest[side] = hn::Max(lanes.largest[side], columns[side][i]);
      }
    }
    const auto count = [](Vec& counter, Mask mask) HWY_ATTR {
      counter = hn::MaskedAddOr(counter, mask, counter, Splat(1));
    };
    Vec on_first = Splat(0), shared = Splat(0), listed[2] = {Splat(0), Splat(0)};
    for (int i = 0; i < length; ++i) {
      lanes.Add(columns[kActual][i], columns[kExpected][i]);
      Vec ranks[2] = {Splat(0), Splat(0)};
      Mask is_top[2];
      for (const Role side : kSides) {
        const Vec own = columns[side][i];
        for (int j = 0; j < i; ++j) count(ranks[side], hn::Ge(columns[side][j], own));
        for (int j = i + 1; j < length; ++j) count(ranks[side], hn::Gt(columns[side][j], own));
        is_top[side] = hn::And(hn::Lt(ranks[side], Splat(top_k_)), hn::Gt(own, Splat(-kInfinity)));
        count(listed[side], is_top[side]);
      }
      count(on_first, hn::Eq(hn::Add(ranks[kActual], ranks[kExpected]), Splat(0)));
      count(shared, hn::And(is_top[kActual], is_top[kExpected]));
    }
    RowSums sums;
    for (int lane = 0; lane < rows; ++lane) {
      const auto own = [lane](Vec v) HWY_ATTR { return hn::ExtractLane(v, lane); };
      const Agreement tops{own(on_first) > 0, static_cast<int>(own(shared)),
                           static_cast<int>(own(hn::Max(listed[kActual], listed[kExpected])))};
      sums = Merge(sums, JudgeRow(first_row + lane, lanes.Take(own, own), tops));
    }
    return sums;
  }

  alignas(HWY_ALIGNMENT) double scores_[2][kTileElements + kLanes];
  GeneralRun run_;
  TopFinder finder_;
  std::array<OperandReader, 2> readers_;
  Score tops_[2 * kMaxTopK];  // Of an inner row.
  const Span& slice_;
  const Plan& plan_;
  const int top_k_;
};

}  // namespace

void ScoreTiles(const Span& slice, std::byte* results) {
  TileScorer scorer(slice);
  for (int64_t start = 0; start < slice.count; start += kTileElements) {
    auto& rows = *new (results) TileRows;
    scorer.ScoreTile(start, rows, rows.tops());
    results += slice.tally->tile_bytes();
  }
}

}  // namespace tensorcmp::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensorcmp::cpu {

HWY_EXPORT(ScoreTiles);

void ReduceSlice(std::type_identity<TileRows> /*reduction*/, const Span& slice,
                 std::byte* results) {
  HWY_DYNAMIC_DISPATCH(ScoreTiles)(slice, results);
}

}  // namespace tensorcmp::cpu
#endif
