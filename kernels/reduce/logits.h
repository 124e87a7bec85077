// A pair as rows of scores: the definitions that both backends follow.
//
// A backend takes each tile by itself. The rows that lie inside it are added up there. Its first
// and last rows may go on in other tiles, so it hands on those as parts, which RowTally joins.
#pragma once

#include "kernels/reduce/partial.h"
#include "kernels/rules/general.h"

namespace tensorcmp {

inline constexpr int kMaxTopK = 64;
// Rows up to this length are taken side by side, one to a lane.
inline constexpr int kShortRow = 32;
// A score further below its row's largest has the probability zero. Above it, exp is normal.
inline constexpr double kLeastExponent = -700;

struct Score {
  double value = -kInfinity;  // That also marks an empty place in a list.
  int64_t index = 0;          // In the row.
};

TENSORCMP_HD bool Beats(const Score& a, const Score& b) {
  return a.value > b.value || (a.value == b.value && a.index < b.index);
}

// An element's two scores. What stays out is minus infinity on both sides.
TENSORCMP_HD std::array<double, 2> ScoresAt(const Plan& plan, const ByRole<const std::byte*>& data,
                                            int64_t position) {
  const Values v = ValuesAt(plan, data, position).whole;
  const bool stays_out =
      IsMasked(plan, data, position, v) || (plan.equal_nan && std::isnan(v.x) && std::isnan(v.r));
  return {stays_out ? -kInfinity : v.x, stays_out ? -kInfinity : v.r};
}

// Of a score less the largest. That is NaN where both are minus infinity.
TENSORCMP_HD double Weight(double exponent) {
  return exponent >= kLeastExponent ? std::exp(exponent) : 0;
}

// What the KL divergence needs of some of a row's elements. Below, a is r less the largest r, and b
// is x less the largest x.
struct Softmaxes {
  std::array<double, 2> largest = {-kInfinity, -kInfinity};
  std::array<double, 2> weights{};  // The sums of exp(b) and of exp(a).
  double gaps = 0;                  // The sum of exp(a) * (a - b), where x is finite.
  double lost = -kInfinity;         // The largest r where x is minus infinity.
  bool is_broken = false;           // By a NaN or plus infinity. The rest then means nothing.

  // `largest` is already that of all the elements to be added.
  TENSORCMP_HD void Add(double x, double r) {
    const double b = x - largest[kActual], a = r - largest[kExpected], weight = Weight(a);
    weights[kActual] += Weight(b);
    weights[kExpected] += weight;
    if (x == -kInfinity) {
      lost = Larger(lost, r);
    } else if (weight > 0) {
      gaps += weight * (a - b);
    }
  }
};

// The figures of some whole rows.
struct RowSums {
  int64_t rows = 0, agreeing = 0;
  double overlap = 0, kl = 0;
  double largest_kl = -1;
  int64_t worst_row = 0;
};

TENSORCMP_HD RowSums Merge(const RowSums& a, const RowSums& b) {
  const bool b_is_worse =
      b.largest_kl > a.largest_kl || (b.largest_kl == a.largest_kl && b.worst_row < a.worst_row);
  return {a.rows + b.rows,
          a.agreeing + b.agreeing,
          a.overlap + b.overlap,
          a.kl + b.kl,
          b_is_worse ? b.largest_kl : a.largest_kl,
          b_is_worse ? b.worst_row : a.worst_row};
}

// How the two sides' lists of top scores compare.
struct Agreement {
  bool on_first = false;
  int shared = 0;  // The indices that both have.
  int longer = 0;  // The length of the longer.
};

// Each list has `top_k` places, best first.
TENSORCMP_HD Agreement CompareTops(const Score* actual, const Score* expected, int top_k) {
  Agreement out{actual[0].index == expected[0].index};
  for (int i = 0; i < top_k; ++i) {
    const bool has_own = actual[i].value > -kInfinity;
    out.longer += has_own || expected[i].value > -kInfinity;
    for (int j = 0; j < top_k && has_own; ++j) {
      out.shared += expected[j].value > -kInfinity && expected[j].index == actual[i].index;
    }
  }
  return out;
}

TENSORCMP_HD RowSums JudgeRow(int64_t row, const Softmaxes& s, const Agreement& tops) {
  const bool has_x = s.largest[kActual] > -kInfinity, has_r = s.largest[kExpected] > -kInfinity;
  if (s.is_broken || has_x != has_r) return {1, 0, 0, kInfinity, kInfinity, row};
  if (!has_r) return {};
  const double sum =
      s.gaps / s.weights[kExpected] + std::log(s.weights[kActual] / s.weights[kExpected]);
  const double kl = s.lost - s.largest[kExpected] >= kLeastExponent ? kInfinity : Larger(sum, 0.0);
  return {1, tops.on_first, static_cast<double>(tops.shared) / tops.longer, kl, kl, row};
}

// How rows cut a tile. Positions count from the tile's start.
struct RowCuts {
  // The tile starts at the pair's element `first`, and has `count` elements.
  TENSORCMP_HD RowCuts(int64_t row_length, int64_t first, int count)
      : first_row(first / row_length), first_column(first % row_length) {
    const int64_t left = row_length - first_column;
    head = left < count ? static_cast<int>(left) : count;
    inner_rows = static_cast<int>((count - head) / row_length);
    tail = static_cast<int>((count - head) % row_length);
  }

  int64_t first_row, first_column;
  int head = 0;        // The elements of its first row.
  int inner_rows = 0;  // The whole rows after that.
  int tail = 0;        // The elements left, of a row that goes on.
};

enum TileEnd : uint8_t { kHead, kTail };

struct TileRows {
  std::array<Softmaxes, 2> ends;
  RowSums inner;
};

// Beside that, a tile gives the top scores of each end and side, best first.
constexpr int ScoresPerTile(int top_k) { return 4 * top_k; }
constexpr int TopsAt(int top_k, int end, int side) { return (2 * end + side) * top_k; }

}  // namespace tensorcmp
