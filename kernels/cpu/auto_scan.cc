// This is the vector form of AutoSums::Add.
#include <algorithm>

#include "kernels/cpu/reduce.h"
#include "kernels/cpu/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/auto_scan.cc"
#include <hwy/foreach_target.h>  // Includes this file again for each instruction set.
//
#include <hwy/highway.h>

#include "kernels/cpu/auto_runs-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensorcmp::cpu::HWY_NAMESPACE {
namespace {

template <class Number>
Number RoundedUp(double value) {
  const auto near = static_cast<Number>(value);
  return near < value ? std::nextafter(near, std::numeric_limits<Number>::infinity()) : near;
}

class AutoScanner {
 public:
  explicit AutoScanner(const Span& slice) : slice_(slice), filtered_(slice, params_) {}

  template <class Number>
  void ScanTiles(TileResult<AutoSums>* results) {
    const Plan& plan = slice_.tally->plan();
    const bool is_plain = !plan.is_general && params_.unit == 1;
    if (params_.coarse[kActual].epsilon == 0 && params_.coarse[kExpected].epsilon == 0) {
      return ScanTilesAs<PlainRun<Number, false>>(is_plain, results);
    }
    const bool has_floats = IsFloat(plan.types.of[kActual]) && IsFloat(plan.types.of[kExpected]);
    ScanTilesAs<PlainRun<Number, true>>(is_plain && has_floats && !plan.is_masked, results);
  }

 private:
  template <class Plain>
  void ScanTilesAs(bool is_plain, TileResult<AutoSums>* results) {
    std::optional<Plain> plain;
    if (is_plain) plain.emplace(slice_, params_);
    for (int64_t start = 0; start < slice_.count; start += kRunElements) {
      // The worst element carries over to the slice's later tiles, which saves searching them.
      if (start % kTileElements == 0)
        sums_ = {.element = sums_.element, .row_floor = params_.row_floor};
      const auto count = static_cast<int>(std::min<int64_t>(slice_.count - start, kRunElements));
      const bool may_be_plain = plain && count == kRunElements;
      if (may_be_plain) plain->Fill(start);
      if (!may_be_plain || !AddRun(*plain, slice_.first + start, count)) {
        filtered_.Fill(start, count, sums_);
        AddRun(filtered_, slice_.first + start, count);
      }
      if ((start + count) % kTileElements == 0 || start + count == slice_.count) {
        results[start / kTileElements].state = sums_;
      }
    }
  }

  // Returns false, and adds nothing, if the run must be filtered first.
  template <class Run>
  HWY_NOINLINE bool AddRun(const Run& run, int64_t first, int count) {
    if (!AddCounts(run, first)) return false;
    const RowSquares whole = AddSums(run, count);
    if (params_.row_length < kLeastRowElements) return true;
    int64_t row = first / params_.row_length;
    for (int from = 0; from < count; ++row) {
      const int64_t row_end = (row + 1) * params_.row_length - first;
      const auto to = static_cast<int>(std::min<int64_t>(row_end, count));
      sums_.open = sums_.open + (to - from == count ? whole : SumRowPart(run, from, to));
      if (to == row_end) sums_.EndRow(row);
      from = to;
    }
    return true;
  }

  // This loop works in the run's own lanes. It also looks for a new worst element, with a margin
  // for their rounding.
  template <class Run>
  HWY_INLINE bool AddCounts(const Run& run, int64_t first) {
    using Number = typename Run::Number;
    using Tag = typename Run::Tag;
    const Tag tag;
    const auto set = [&](double value)
                         HWY_ATTR { return hn::Set(tag, static_cast<Number>(value)); };
    const double near_worst = std::min(sums_.element.value, 1.0) * (1 - 0x1p-20);
    const double screen = near_worst * std::min(params_.scale, 1.0) > 0x1p-100 ? near_worst : 0;
    const auto slope = set(screen), base = set(screen * params_.scale), zero = hn::Zero(tag);
    const auto least = hn::Set(tag, RoundedUp<Number>(params_.least)), infinity = set(kInfinity);
    const auto tiny = set(params_.tiny), per_epsilon = set(1 / params_.epsilon);
    const auto highest_fill = set(params_.highest_fill);
    const bool counts_downward = params_.counts_downward;
    const auto from = run.reader();
    auto is_plain = hn::Eq(zero, zero), may_be_worst = hn::Not(is_plain);
    LaneCount<Tag> differing, sizable, lost, inward, inward_past_half, downward, downward_past_half;
    for (int i = 0; i < kRunElements; i += hn::MaxLanes(tag)) {
      const auto [r, d, error, along, forgiven, own_step] = from.Narrow(i);
      may_be_worst = hn::Or(may_be_worst, hn::Gt(error, hn::MulAdd(hn::Abs(r), slope, base)));
      const auto is_sizable = hn::Ge(hn::Abs(r), least);
      differing.Add(hn::Ne(d, zero)), sizable.Add(is_sizable);
      lost.Add(hn::MaskedGt(is_sizable, hn::Add(error, error), hn::Abs(r)));

      // Scaling the error up, and not the unit down, avoids slow subnormal numbers at zeros.
      auto size = hn::Mul(hn::Abs(d), per_epsilon), step = hn::Max(hn::And(r, infinity), tiny);
      if constexpr (Run::kForgives) {
        const auto is_coarse = hn::Gt(own_step, zero);
        size = hn::IfThenElse(is_coarse, hn::Abs(d), size);
        step = hn::IfThenElse(is_coarse, own_step, step);
      }
      if constexpr (!Run::kIsFiltered) {
        is_plain = hn::MaskedGt(hn::MaskedLt(is_plain, hn::Abs(d), infinity), r, highest_fill);
      }
      const auto is_within = hn::Lt(size, step), is_past_half = hn::Gt(hn::Add(size, size), step);
      const auto is_inward =
          hn::MaskedLt(is_within, hn::Xor(d, hn::And(r, hn::SignBit(tag))), zero);
      inward.Add(is_inward), inward_past_half.Add(hn::And(is_inward, is_past_half));
      if (!Run::kIsFiltered || !counts_downward) continue;
      const auto is_downward = hn::MaskedLt(is_within, d, zero);
      downward.Add(is_downward), downward_past_half.Add(hn::And(is_downward, is_past_half));
    }
    if (!hn::AllTrue(tag, is_plain)) return false;
    sums_.differing += differing.Total(), sums_.sizable += sizable.Total();
    sums_.lost += lost.Total();
    sums_.inward = sums_.inward + OneSided{inward.Total(), inward_past_half.Total()};
    sums_.downward = sums_.downward + OneSided{downward.Total(), downward_past_half.Total()};
    if (!hn::AllFalse(tag, may_be_worst)) FindWorst(run, first);
    return true;
  }

  template <class Run>
  HWY_NOINLINE void FindWorst(const Run& run, int64_t first) {
    alignas(HWY_ALIGNMENT) double quotients[kRunElements];
    Vec largest = hn::Zero(kDoubles);
    for (int i = 0; i < kRunElements; i += kLanes) {
      const AutoLanes<Vec> v = run.reader().Wide(i);
      const Vec quotient = hn::Div(v.error, hn::Add(hn::Abs(v.r), Splat(params_.scale)));
      hn::Store(quotient, kDoubles, quotients + i);
      largest = hn::Max(largest, quotient);
    }
    if (const double top = hn::ReduceMax(kDoubles, largest); top >= sums_.element.value) {
      sums_.element.Offer({top, first + (std::ranges::find(quotients, top) - quotients)});
    }
  }

  // Returns the run's sums for a row.
  template <class Run>
  HWY_INLINE RowSquares AddSums(const Run& run, int count) {
    const Vec tiny = Splat(params_.tiny), shift_at_one = Splat(params_.epsilon * kRoundingShift);
    const auto from = run.reader();
    Vec dd = hn::Zero(kDoubles), rr = dd, rrrr = dd, slope = dd, errors = dd, forgiven_squares = dd;
    for (int i = 0; i < kRunElements; i += kLanes) {
      const auto [r, d, error, along, forgiven, own_step] = from.Wide(i);
      const Vec square = hn::Mul(r, r);
      const Vec shift = hn::Mul(hn::Max(hn::And(r, Splat(kInfinity)), tiny), shift_at_one);
      dd = hn::MulAdd(d, d, dd), rr = hn::Add(rr, square), rrrr = hn::MulAdd(square, square, rrrr);
      slope = hn::MulAdd(hn::Sub(hn::Add(along, shift), shift), r, slope);
      if constexpr (Run::kForgives) {
        errors = hn::MulAdd(error, error, errors);
        forgiven_squares = hn::MulAdd(forgiven, forgiven, forgiven_squares);
      }
    }
    const RowSquares whole{hn::ReduceSum(kDoubles, Run::kForgives ? errors : dd),
                           hn::ReduceSum(kDoubles, rr), CountIn(run, 0, count)};
    sums_.forgiven_squares += hn::ReduceSum(kDoubles, forgiven_squares);
    sums_.dd += hn::ReduceSum(kDoubles, dd), sums_.rr += whole.expected, sums_.count += whole.count;
    sums_.rrrr += hn::ReduceSum(kDoubles, rrrr), sums_.slope += hn::ReduceSum(kDoubles, slope);
    return whole;
  }

  template <class Run>
  static HWY_INLINE int64_t CountIn(const Run& run, int from, int to) {
    if (run.counted() == nullptr) return to - from;
    const typename Run::Tag tag;
    constexpr int kCount = hn::MaxLanes(tag);
    auto sum = hn::Zero(tag);
    for (; from + kCount <= to; from += kCount)
      sum = hn::Add(sum, hn::LoadU(tag, run.counted() + from));
    if (from < to) sum = hn::Add(sum, hn::LoadN(tag, run.counted() + from, to - from));
    return static_cast<int64_t>(hn::ReduceSum(tag, sum));
  }

  template <class Run>
  static HWY_INLINE RowSquares SumRowPart(const Run& run, int from, int to) {
    const auto reader = run.reader();
    Vec errors = hn::Zero(kDoubles), expected = errors;
    for (int i = from / kLanes * kLanes; i < to; i += kLanes) {
      auto [r, d, error, along, forgiven, own_step] = reader.Wide(i);
      if (i < from || i + kLanes > to) {
        const Mask inside = hn::AndNot(hn::FirstN(kDoubles, std::max(from - i, 0)),
                                       hn::FirstN(kDoubles, std::min(to - i, kLanes)));
        r = hn::IfThenElseZero(inside, r), error = hn::IfThenElseZero(inside, error);
      }
      errors = hn::MulAdd(error, error, errors), expected = hn::MulAdd(r, r, expected);
    }
    return {hn::ReduceSum(kDoubles, errors), hn::ReduceSum(kDoubles, expected),
            CountIn(run, from, to)};
  }

  const Span& slice_;
  const AutoParams params_ = slice_.tally->params().As<AutoParams>();
  AutoSums sums_;
  FilteredRun filtered_;
};

}  // namespace

void ScanForAuto(const Span& slice, TileResult<AutoSums>* results) {
  const OperandTypes& types = slice.tally->plan().types;
  AutoScanner scanner(slice);
  FitsFloat(types.of[kActual]) && FitsFloat(types.of[kExpected])
      ? scanner.ScanTiles<float>(results)
      : scanner.ScanTiles<double>(results);
}

}  // namespace tensorcmp::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensorcmp::cpu {

HWY_EXPORT(ScanForAuto);

void ReduceSlice(std::type_identity<AutoSums> reduction, const Span& slice, std::byte* results) {
  const Plan& plan = slice.tally->plan();
  if (!plan.is_general && HasWideIntegers(plan.types)) {
    return ReduceSlice<AutoSums>(reduction, slice, results);
  }
  HWY_DYNAMIC_DISPATCH(ScanForAuto)(slice, reinterpret_cast<TileResult<AutoSums>*>(results));
}

}  // namespace tensorcmp::cpu
#endif
