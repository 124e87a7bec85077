// This reduction takes a pair as rows of scores. Both backends follow these definitions.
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
  int64_t index = 0;          // This counts from the row's start.
};

TENSORCMP_HD bool Beats(const Score& a, const Score& b) {
  return a.value > b.value || (a.value == b.value && a.index < b.index);
}

// Returns an element's two scores. A masked element is minus infinity on both sides.
TENSORCMP_HD std::array<double, 2> ScoresOf(const Plan& plan, const Values& v, bool is_masked) {
  const bool stays_out = is_masked || (plan.equal_nan && std::isnan(v.x) && std::isnan(v.r));
  return {stays_out ? -kInfinity : v.x, stays_out ? -kInfinity : v.r};
}

// The exponent is a score less the largest, which is NaN where both are minus infinity.
TENSORCMP_HD double Weight(double exponent) {
  return exponent >= kLeastExponent ? std::exp(exponent) : 0;
}

// The KL divergence needs these sums over a part of a row. Below, a is r less the largest r, and b
// is x less the largest x.
struct Softmaxes {
  std::array<double, 2> largest = {-kInfinity, -kInfinity};
  std::array<double, 2> weights{};  // These add up exp(b) and exp(a).
  double gaps = 0;                  // This adds up exp(a) * (a - b) where x is finite.
  double lost = -kInfinity;         // This is the largest r where x is minus infinity.
  bool is_broken = false;           // A NaN or plus infinity makes the rest meaningless.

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

// These cover whole rows only.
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

struct Agreement {
  bool on_first = false;
  int shared = 0;  // Both sides' top scores have so many indices in common.
  int longer = 0;  // The longer list has so many.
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

// Rows cut a tile into a head, some whole rows and a tail.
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
  int head = 0, tail = 0;  // These count elements. The head may be a whole row.
  int inner_rows = 0;
};

enum TileEnd : uint8_t { kHead, kTail };

// The top scores of each end and side follow this in memory, best first.
struct TileRows {
  std::array<Softmaxes, 2> ends;
  RowSums inner;

  static constexpr size_t Bytes(int top_k) { return sizeof(TileRows) + sizeof(Score) * 4 * top_k; }
  TENSORCMP_HD Score* tops() { return reinterpret_cast<Score*>(this + 1); }
  const Score* tops() const { return reinterpret_cast<const Score*>(this + 1); }
};

constexpr int TopsAt(int top_k, int end, int side) { return (2 * end + side) * top_k; }

}  // namespace tensorcmp
