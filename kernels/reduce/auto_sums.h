// This reduction gathers what the rule auto judges. docs/rules.md defines each figure.
#pragma once

#include "kernels/reduce/reduction.h"
#include "kernels/rules/general.h"

namespace tensorcmp {

// A shorter row says too little about its own size to be judged by it.
inline constexpr int kLeastRowElements = 16;
// Adding and subtracting this many units rounds a number to whole units.
inline constexpr double kRoundingShift = 0x1.8p52;

struct AutoParams {
  // Values are multiplied by this power of two, if a sum could otherwise leave fp64's range. The
  // next four members are multiplied by it already.
  double unit = 1;
  double scale = 1;      // This is expected's root mean square, plus `tiny`.
  double tiny = 0;       // Below this, rounding errors stop shrinking.
  double least = 0;      // A smaller expected value is never counted as lost.
  double row_floor = 0;  // This is added to the size of each row.
  double epsilon = 0;    // This is the arithmetic's unit in the last place at 1.
  double highest_fill = -kInfinity;
  double lowest_actual = -kInfinity;  // A fill may saturate here.
  int64_t row_length = 1;
  // An unscaled side that is stored more coarsely than the arithmetic has its grid here.
  std::array<UlpScale, 2> coarse = {UlpScale{.epsilon = 0}, UlpScale{.epsilon = 0}};
  bool counts_downward = false;
};

struct RowSquares {
  double errors = 0, expected = 0;
  int64_t count = 0;

  TENSORCMP_HD RowSquares operator+(const RowSquares& other) const {
    return {errors + other.errors, expected + other.expected, count + other.count};
  }
};

struct Peak {
  double value = 0;
  int64_t index = 0;

  TENSORCMP_HD void Offer(const Peak& other) {
    if (Beats(other.value, other.index, value, index)) *this = other;
  }
};

// These count the errors of less than one step in one direction, on each side of half a step.
struct OneSided {
  int64_t all = 0, past_half = 0;

  TENSORCMP_HD void Add(bool counts, bool is_past_half) {
    all += counts, past_half += counts && is_past_half;
  }
  TENSORCMP_HD OneSided operator+(const OneSided& other) const {
    return {all + other.all, past_half + other.past_half};
  }
};

// Returns a fill's element figure. A fill is left unscaled, since it may be near fp64's limit.
TENSORCMP_HD double FillError(const AutoParams& params, const Values& v, double forgiven) {
  if (v.x == params.lowest_actual && v.r < v.x) return 0;
  return Larger(std::fabs(v.d) - forgiven, 0.0) / (params.scale / params.unit - v.r);
}

struct AutoSums {
  using Params = AutoParams;

  // These cover the finite, unmasked pairs that are not fills.
  int64_t count = 0, differing = 0, sizable = 0, lost = 0;
  double dd = 0, rr = 0, rrrr = 0, slope = 0, forgiven_squares = 0;
  OneSided inward, downward;

  int64_t fills = 0;
  Peak element;

  // The first row that ends here may have begun earlier, so it waits in `head`.
  int64_t head_row = -1, judged_rows = 0;
  RowSquares head, open;
  double row_floor = 0;
  Peak row;

  TENSORCMP_HD void JudgeRow(int64_t index, const RowSquares& squares) {
    if (squares.count < kLeastRowElements) return;
    const double floor = row_floor * std::sqrt(static_cast<double>(squares.count));
    row.Offer({std::sqrt(squares.errors) / (std::sqrt(squares.expected) + floor), index});
    ++judged_rows;
  }

  TENSORCMP_HD void EndRow(int64_t index) {
    if (head_row < 0) {
      head_row = index, head = open;
    } else {
      JudgeRow(index, open);
    }
    open = {};
  }

  TENSORCMP_HD void Add(const Plan& plan, const Params& params, const Item& item) {
    const GeneralValues g = ValuesAt(plan, item.data, item.position);
    if (IsFinite(g.whole) && !IsMasked(plan, item.data, item.position, g.whole)) {
      AddFinite(plan, params, g, item.index);
    }
    row_floor = params.row_floor;
    if ((item.index + 1) % params.row_length == 0) EndRow(item.index / params.row_length);
  }

  template <bool kMayBeComplex = true>
  TENSORCMP_HD void AddFinite(const Plan& plan, const Params& params, const GeneralValues& g,
                              int64_t index) {
    const auto step_of = [&](Role side) {
      return plan.types.Has(ScaleOf(side)) ? g.step : Ulp(params.coarse[side], g.whole.r);
    };
    const double own_step = step_of(kActual), halves = 0.5 * own_step + 0.5 * step_of(kExpected);
    if (g.whole.r <= params.highest_fill) {
      ++fills;
      return element.Offer({FillError(params, g.whole, halves), index});
    }
    const double r = g.whole.r * params.unit, d = g.whole.d * params.unit;
    const double forgiven = halves * params.unit, size = std::fabs(d);
    const double error = Larger(size - forgiven, 0.0);
    const double ulp =
        Larger(BitCast<double>(BitCast<uint64_t>(r) & kExponentBits), params.tiny) * params.epsilon;
    const double along =
        !kMayBeComplex || !plan.general.is_complex ? std::copysign(error, d)
        : r == 0
            ? 0
            : (g.real.d * (g.real.r / g.whole.r) + g.imaginary.d * (g.imaginary.r / g.whole.r)) *
                  params.unit;
    // Few real elements get as far as the division.
    const double by = std::fabs(r) + params.scale;
    if (kMayBeComplex || (error > 0 && error >= element.value * by * (1 - 0x1p-20))) {
      element.Offer({error / by, index});
    }
    open = open + RowSquares{error * error, r * r, 1};
    ++count, differing += d != 0;
    dd += d * d, rr += r * r, rrrr += r * r * (r * r), forgiven_squares += forgiven * forgiven;
    slope += ((along + ulp * kRoundingShift) - ulp * kRoundingShift) * r;
    if (std::fabs(r) >= params.least) ++sizable, lost += 2 * error > std::fabs(r);
    const double step = own_step > 0 ? own_step * params.unit : ulp;
    const bool is_within = size<step, is_past_half = 2 * size> step, is_down = d < 0;
    inward.Add(is_within && d != 0 && is_down != std::signbit(r), is_past_half);
    downward.Add(is_within && is_down && params.counts_downward, is_past_half);
  }
};

TENSORCMP_HD AutoSums Merge(AutoSums a, const AutoSums& b) {
  a.count += b.count, a.differing += b.differing, a.sizable += b.sizable, a.lost += b.lost;
  a.dd += b.dd, a.rr += b.rr, a.rrrr += b.rrrr, a.slope += b.slope;
  a.forgiven_squares += b.forgiven_squares;
  a.inward = a.inward + b.inward, a.downward = a.downward + b.downward;
  a.fills += b.fills, a.judged_rows += b.judged_rows;
  a.element.Offer(b.element), a.row.Offer(b.row);
  a.row_floor = Larger(a.row_floor, b.row_floor);
  if (b.head_row >= 0) {
    a.open = a.open + b.head;
    a.EndRow(b.head_row);
  }
  a.open = a.open + b.open;
  return a;
}

}  // namespace tensorcmp
