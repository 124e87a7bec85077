// This loop takes two operands of one 8-bit integer type, in lanes of bytes. Its sums are exact.
#if defined(TENSORCMP_BYTES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TENSORCMP_BYTES_INL
#undef TENSORCMP_BYTES_INL
#else
#define TENSORCMP_BYTES_INL
#endif

#include <hwy/cache_control.h>

#include <algorithm>
#include <ranges>

#include "kernels/cpu/decode-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensorcmp::cpu::HWY_NAMESPACE {

// Holds what a loop over bytes has found in one run.
struct ByteFindings {
  bool may_raise = false;  // If so, the run needs the other loops, which also count its mismatches.
  int mismatches = 0;
};

HWY_INLINE void PrefetchBytesAhead(const std::byte* actual, const std::byte* expected) {
  constexpr int kAheadBytes = 2 << 10;
  hwy::Prefetch(actual + kAheadBytes), hwy::Prefetch(expected + kAheadBytes);
}

class ByteLoop {
 public:
  static bool Takes(const Plan& plan) {
    const DType type = plan.types.of[kActual];
    return (type == DType::kI8 || type == DType::kU8) && plan.types.of[kExpected] == type &&
           plan.test == ElementTest::kTolerance && !plan.is_masked;
  }

  ByteLoop(const Plan& plan, const Thresholds& thresholds)
      : plan_(plan), bias_(plan.types.of[kActual] == DType::kI8 ? 128 : 0) {
    const Tolerance& t = plan.tolerance;
    if (t.slope == 0 || t.per_ulp) allowed_ = static_cast<int>(std::min(AllowanceAt(0), 255.0));
    SetThresholds(thresholds);
  }

  // For each size of an error, it finds the least divisors with which that raises nothing.
  void SetThresholds(const Thresholds& thresholds) {
    const auto is_below = [&](int kind, int size, double divisor) {
      return Quotient({static_cast<double>(size), divisor}) <= thresholds[kind];
    };
    const auto suits_expected = [&](int size, int r) {
      return is_below(kMaxRel, size, r) && is_below(kWorst, size, AllowanceAt(r)) &&
             (size <= AllowanceAt(r) || allowed_ < 255);
    };
    const int top = static_cast<int>(std::min({thresholds[kMaxAbs], thresholds[kMaxUlp], 255.0}));
    has_least_ = false, largest_size_ = 0;
    for (int row = 0; row < kRows && row <= top; ++row) {
      const int size = row + 1 == kRows ? top : row;
      const int r = Least([&](int value) { return suits_expected(size, value); });
      const bool is_free =
          thresholds[kMaxSymRel] >= (bias_ != 0 ? 2 : 1);  // No quotient is higher.
      const int larger =
          Least([&](int value) { return is_free || is_below(kMaxSymRel, size, value); });
      if (r > 255 || larger > 255) break;
      least_expected_[row] = r, least_larger_[row] = larger, largest_size_ = size;
      has_least_ |= r + larger > 0;
    }
  }

  HWY_INLINE void Clear() {
    abs_d_ = hn::Zero(Longs());
    x_ = r_ = xx_ = rr_ = xr_ = hn::Zero(Words());
    count_ = 0;
  }

  // Adds a whole run to the sums.
  HWY_INLINE ByteFindings Add(const std::byte* actual, const std::byte* expected) {
    return bias_ != 0 ? Add<true>(actual, expected) : Add<false>(actual, expected);
  }

  void AddTo(Partial& partial) const {
    const auto abs_d = static_cast<int64_t>(hn::ReduceSum(Longs(), abs_d_));
    const auto words = [](auto sum) HWY_ATTR { return int64_t{hn::ReduceSum(Words(), sum)}; };
    const int64_t x = words(x_) - bias_ * count_, r = words(r_) - bias_ * count_;
    const auto unbiased = [&](int64_t products, int64_t a, int64_t b) {
      return products - bias_ * (a + b + bias_ * count_);
    };
    const int64_t xx = unbiased(words(xx_), x, x), rr = unbiased(words(rr_), r, r);
    const int64_t xr = unbiased(words(xr_), x, r);
    const int64_t sums[kSumTerm] = {abs_d, x - r, xx + rr - 2 * xr, x, r, xx, rr, xr};
    std::ranges::copy(sums, partial.sums.begin());
  }

 private:
  using Bytes = hn::ScalableTag<uint8_t>;
  using Shorts = hn::ScalableTag<int16_t>;
  using Words = hn::ScalableTag<int32_t>;
  using Longs = hn::ScalableTag<uint64_t>;
  static constexpr int kRows = 16;  // The last row serves all the larger sizes too.

  // Returns the first value of a byte for which a rising test holds, or else 256.
  template <class Holds>
  static int Least(const Holds& holds) {
    if (holds(0)) return 0;
    return *std::ranges::partition_point(std::views::iota(1, 256), std::not_fn(holds));
  }

  double AllowanceAt(int r) const { return Allowance(plan_.tolerance, plan_.ulp, r); }

  template <bool kIsSigned>
  static HWY_INLINE hn::Vec<Bytes> LoadBiased(const std::byte* data, int i) {
    const auto bytes = LoadLanes<uint8_t>(Bytes(), data, i);
    return kIsSigned ? hn::Xor(bytes, hn::Set(Bytes(), 128)) : bytes;
  }

  template <bool kIsSigned>
  HWY_INLINE void AddProducts(const std::byte* actual, const std::byte* expected) {
    const Bytes bytes;
    const auto halves = [&](auto v) HWY_ATTR {
      return std::pair(hn::BitCast(Shorts(), hn::InterleaveLower(bytes, v, hn::Zero(bytes))),
                       hn::BitCast(Shorts(), hn::InterleaveUpper(bytes, v, hn::Zero(bytes))));
    };
    const auto add = [](auto sum, const auto& a, const auto& b) HWY_ATTR {
      return hn::Add(sum, hn::Add(hn::WidenMulPairwiseAdd(Words(), a.first, b.first),
                                  hn::WidenMulPairwiseAdd(Words(), a.second, b.second)));
    };
    auto x_sum = hn::Zero(Shorts()), r_sum = x_sum;
    auto xx = hn::Zero(Words()), rr = xx, xr = xx;
    for (int i = 0; i < kRunElements; i += hn::MaxLanes(bytes)) {
      PrefetchBytesAhead(actual + i, expected + i);
      const auto x = halves(LoadBiased<kIsSigned>(actual, i)),
                 r = halves(LoadBiased<kIsSigned>(expected, i));
      xx = add(xx, x, x), rr = add(rr, r, r), xr = add(xr, x, r);
      x_sum = hn::Add(x_sum, hn::Add(x.first, x.second)),
      r_sum = hn::Add(r_sum, hn::Add(r.first, r.second));
    }
    const auto ones = hn::Set(Shorts(), 1);
    x_ = hn::Add(x_, hn::WidenMulPairwiseAdd(Words(), x_sum, ones));
    r_ = hn::Add(r_, hn::WidenMulPairwiseAdd(Words(), r_sum, ones));
    xx_ = hn::Add(xx_, xx), rr_ = hn::Add(rr_, rr), xr_ = hn::Add(xr_, xr), count_ += kRunElements;
  }

  template <bool kIsSigned>
  HWY_INLINE ByteFindings Add(const std::byte* actual, const std::byte* expected) {
    AddProducts<kIsSigned>(actual, expected);
    const Bytes bytes;
    const auto zero = hn::Zero(bytes);
    const auto size_at = [&](int i) HWY_ATTR {
      if constexpr (kIsSigned) {
        const auto x = LoadLanes<int8_t>(bytes, actual, i),
                   r = LoadLanes<int8_t>(bytes, expected, i);
        return hn::BitCast(bytes, hn::Sub(hn::Max(x, r), hn::Min(x, r)));
      } else {
        return hn::AbsDiff(LoadBiased<false>(actual, i), LoadBiased<false>(expected, i));
      }
    };
    const auto magnitude = [&](const std::byte* data, int i) HWY_ATTR {
      return kIsSigned ? hn::BitCast(bytes, hn::Abs(LoadLanes<int8_t>(bytes, data, i)))
                       : LoadBiased<false>(data, i);
    };
    auto largest = zero, lacking = zero;
    auto abs_d = hn::Zero(Longs());
    const auto scan = [&](const auto& watch) HWY_ATTR {
      for (int i = 0; i < kRunElements; i += hn::MaxLanes(bytes)) {
        const auto size = size_at(i);
        largest = hn::Max(largest, size), abs_d = hn::Add(abs_d, hn::SumsOf8(size));
        watch(i, hn::Min(size, hn::Set(bytes, kRows - 1)));
      }
    };
    const auto least_expected = hn::LoadDup128(bytes, least_expected_);
    const auto least_larger = hn::LoadDup128(bytes, least_larger_);
    if (!has_least_) {
      scan([](int /*i*/, auto /*row*/) HWY_ATTR {});
    } else {
      scan([&](int i, auto row) HWY_ATTR {
        const auto r = magnitude(expected, i), larger = hn::Max(magnitude(actual, i), r);
        lacking = hn::Or3(lacking, hn::SaturatedSub(hn::TableLookupBytes(least_expected, row), r),
                          hn::SaturatedSub(hn::TableLookupBytes(least_larger, row), larger));
      });
    }
    abs_d_ = hn::Add(abs_d_, abs_d);

    const auto excess = [&](auto sizes, int limit) HWY_ATTR {
      return hn::SaturatedSub(sizes, hn::Set(bytes, static_cast<uint8_t>(limit)));
    };
    const auto any = [&](auto v) HWY_ATTR { return !hn::AllTrue(bytes, hn::Eq(v, zero)); };
    if (any(hn::Or(lacking, excess(largest, largest_size_)))) return {.may_raise = true};
    if (!any(excess(largest, allowed_))) return {};
    size_t matches = 0;
    for (int i = 0; i < kRunElements; i += hn::MaxLanes(bytes)) {
      matches += hn::CountTrue(bytes, hn::Eq(excess(size_at(i), allowed_), zero));
    }
    return {.mismatches = kRunElements - static_cast<int>(matches)};
  }

  // The sums are those of the values plus `bias_`.
  hn::Vec<Longs> abs_d_;
  hn::Vec<Words> x_, r_, xx_, rr_, xr_;
  alignas(kRows) uint8_t least_expected_[kRows] = {}, least_larger_[kRows] = {};
  const Plan& plan_;
  int64_t bias_, count_ = 0;
  int largest_size_ = 0;
  bool has_least_ = false;  // Zeros soon raise the quotients so high that the rows are all 0.
  int allowed_ = 255;       // If the allowance depends on r, this stays, and the rows watch it.
};

}  // namespace tensorcmp::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
