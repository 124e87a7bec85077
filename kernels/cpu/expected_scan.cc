// This is the vector form of ExpectedSums::Add.
#include <algorithm>

#include "kernels/cpu/reduce.h"
#include "kernels/cpu/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/expected_scan.cc"
#include <hwy/foreach_target.h>  // Includes this file again for each instruction set.
//
#include <hwy/highway.h>

#include "kernels/cpu/general_run-inl.h"
#include "kernels/cpu/sweep-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensorcmp::cpu::HWY_NAMESPACE {
namespace {

// Sums the squares of the run at `start`. The sum is NaN if any value may be a fill.
template <class T>
Squares SumRun(const std::byte* data, int64_t start) {
  constexpr int kAheadBytes = 2 << 10;
  data += start * T::kBytes;
  for (int at = 0; at < kRunElements * T::kBytes; at += 64) hwy::Prefetch(data + at + kAheadBytes);
  Vec even = hn::Zero(kDoubles), odd = even, lowest = even;
  for (int i = 0; i < kRunElements; i += 2 * kLanes) {
    const Vec a = LoadWide<T>(kDoubles, data, i), b = LoadWide<T>(kDoubles, data, i + kLanes);
    even = hn::MulAdd(a, a, even), odd = hn::MulAdd(b, b, odd);
    lowest = hn::Min(lowest, hn::Min(a, b));
  }
  const bool has_low = hn::ReduceMin(kDoubles, lowest) <= kHighestFill;
  return {.usual = has_low ? kNotANumber : hn::ReduceSum(kDoubles, hn::Add(even, odd)),
          .count = kRunElements};
}

class ExpectedScanner {
 public:
  explicit ExpectedScanner(const Span& slice)
      : general_(slice),
        slice_(slice),
        plan_(slice.tally->plan()),
        reader_(plan_.types.of[kExpected], slice.data[kExpected]),
        masker_(plan_) {
    if (plan_.is_general) return;
    sum_stored_ = VisitType(plan_.types.of[kExpected], [](auto t) -> decltype(sum_stored_) {
      if constexpr (decltype(t)::kKind == Kind::kFloat) return SumRun<decltype(t)>;
      return nullptr;
    });
  }

  ExpectedSums ScanRun(int64_t start, int count) {
    const bool is_whole = !plan_.is_masked && count == kRunElements;
    if (is_whole && sum_stored_ != nullptr) {
      if (const Squares all = sum_stored_(slice_.data[kExpected], start); IsUsual(all))
        return {.rest = all};
    }
    Read(start, count);
    if (is_whole && sum_stored_ == nullptr) {
      const Squares all = SumRun<Type<DType::kF64>>(reinterpret_cast<const std::byte*>(values_), 0);
      if (IsUsual(all)) return {.rest = all};
    }
    ExpectedSums sums = SumFinite();
    if (IsUsual(sums.low) && IsUsual(sums.rest)) return sums;
    sums = {};
    for (const double r : values_) {
      if (std::isfinite(r)) (r <= kHighestFill ? sums.low : sums.rest).Add(r);
    }
    return sums;
  }

 private:
  // Returns whether the sum has lost nothing to fp64's range.
  bool IsUsual(const Squares& squares) const {
    const bool may_underflow = plan_.is_general || plan_.types.of[kExpected] == DType::kF64;
    return squares.usual <= Squares::kHigh * Squares::kHigh &&
           (squares.usual >= Squares::kLow * Squares::kLow || squares.count == 0 || !may_underflow);
  }

  // An element that does not count becomes NaN.
  void Read(int64_t start, int count) {
    if (plan_.types.is_scaled() || plan_.types.is_complex()) {
      general_.Fill(start, count);
      const auto& [real, imaginary] = general_.parts;
      for (int i = 0; i < kRunElements; i += kLanes) {
        Vec r = LoadAt(real.sides[kExpected].data(), i);
        if (plan_.types.is_complex())
          r = FiniteModulus(r, LoadAt(imaginary.sides[kExpected].data(), i));
        hn::Store(r, kDoubles, values_ + i);
      }
    } else {
      reader_.Read(start, count, values_);
    }
    std::fill(values_ + count, values_ + kRunElements, kNotANumber);
    if (!plan_.is_masked) return;
    masker_.Select(slice_.data[kMask], start, count);
    masker_.Apply([&](const auto& keep) HWY_ATTR {
      for (int i = 0; i < kRunElements; i += kLanes) {
        const Vec r = LoadAt(values_, i);
        hn::Store(hn::Or(r, hn::VecFromMask(kDoubles, hn::Not(keep(i, r, r)))), kDoubles,
                  values_ + i);
      }
    });
  }

  ExpectedSums SumFinite() const {
    Vec low = hn::Zero(kDoubles), rest = low;
    LaneCount<Doubles> finite_count, low_count;
    for (int i = 0; i < kRunElements; i += kLanes) {
      const Mask finite = hn::Lt(hn::Abs(LoadAt(values_, i)), Splat(kInfinity));
      const Vec r = hn::IfThenElseZero(finite, LoadAt(values_, i)), square = hn::Mul(r, r);
      const Mask is_low = hn::Le(r, Splat(kHighestFill));
      low = hn::Add(low, hn::IfThenElseZero(is_low, square));
      rest = hn::Add(rest, hn::IfThenZeroElse(is_low, square));
      finite_count.Add(finite), low_count.Add(is_low);
    }
    return {{.usual = hn::ReduceSum(kDoubles, low), .count = low_count.Total()},
            {.usual = hn::ReduceSum(kDoubles, rest),
             .count = finite_count.Total() - low_count.Total()}};
  }

  alignas(HWY_ALIGNMENT) double values_[kRunElements];
  GeneralRun general_;
  const Span& slice_;
  const Plan& plan_;
  OperandReader reader_;
  RunMasker<double> masker_;
  Squares (*sum_stored_)(const std::byte*, int64_t) = nullptr;  // Plain floats need no copy.
};

}  // namespace

void ScanExpected(const Span& slice, TileResult<ExpectedSums>* results) {
  ExpectedScanner scanner(slice);
  for (int64_t start = 0; start < slice.count; start += kRunElements) {
    ExpectedSums& tile = results[start / kTileElements].state;
    const auto count = static_cast<int>(std::min<int64_t>(slice.count - start, kRunElements));
    tile = Merge(start % kTileElements == 0 ? ExpectedSums{} : tile, scanner.ScanRun(start, count));
  }
}

}  // namespace tensorcmp::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensorcmp::cpu {

HWY_EXPORT(ScanExpected);

void ReduceSlice(std::type_identity<ExpectedSums> /*reduction*/, const Span& slice,
                 std::byte* results) {
  HWY_DYNAMIC_DISPATCH(ScanExpected)(slice, reinterpret_cast<TileResult<ExpectedSums>*>(results));
}

}  // namespace tensorcmp::cpu
#endif
