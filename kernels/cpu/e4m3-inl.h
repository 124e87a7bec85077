// This loop takes two operands of f8e4m3fn, in lanes of bytes. A value is a whole number of 2^-9,
// so the sums are exact in integers, and equal those that the loops for floats would give.
#if defined(TENSORCMP_E4M3_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TENSORCMP_E4M3_INL
#undef TENSORCMP_E4M3_INL
#else
#define TENSORCMP_E4M3_INL
#endif

#include "kernels/cpu/bytes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensorcmp::cpu::HWY_NAMESPACE {

// A value has 18 bits, of which at most 4 neighbours are set. So it is `low + 256 * high`, where
// each part has 11 bits and one of them is 0, and products of the parts fit pairs of 16-bit lanes.
class E4m3Sums {
 public:
  HWY_INLINE void Clear() {
    for (auto& sum : words_) sum = hn::Zero(Words());
    totals_ = {}, runs_ = 0;
  }

  // Pairs that hold a NaN add nothing. Only a run that `has_nan` is searched for them.
  HWY_INLINE void Add(const std::byte* actual, const std::byte* expected, bool has_nan) {
    hn::Vec<Words> products[kPlain];
    hn::Vec<Shorts> plain[kCount - kPlain];
    for (int i = 0; i < kPlain; ++i) products[i] = words_[i];
    for (auto& sum : plain) sum = hn::Zero(Shorts());
    const auto add_product = [&](int which, auto a, auto b) HWY_ATTR {
      products[which] = hn::Add(products[which], hn::WidenMulPairwiseAdd(Words(), a, b));
    };
    const auto add_plain = [&](int which, auto low, auto high) HWY_ATTR {
      plain[which - kPlain] = hn::Add(plain[which - kPlain], low);
      plain[which - kPlain + 1] = hn::Add(plain[which - kPlain + 1], high);
    };
    for (int i = 0; i < kRunElements; i += hn::MaxLanes(Codes())) {
      auto x_code = LoadLanes<int8_t>(Codes(), actual, i);
      auto r_code = LoadLanes<int8_t>(Codes(), expected, i);
      if (HWY_UNLIKELY(has_nan)) {
        const auto is_nan = hn::Eq(hn::Max(SizeOf(x_code), SizeOf(r_code)), hn::Set(Codes(), kNan));
        x_code = hn::IfThenZeroElse(is_nan, x_code), r_code = hn::IfThenZeroElse(is_nan, r_code);
      }
      const Factors x = FactorsOf(x_code), r = FactorsOf(r_code);
      const auto is_above = hn::Gt(RankOf(x_code), RankOf(r_code));
      const Factors larger = {hn::IfThenElse(is_above, x.digits, r.digits),
                              hn::IfThenElse(is_above, x.low, r.low),
                              hn::IfThenElse(is_above, x.high, r.high)};
      add_plain(kLarger, Times(larger.low, larger.digits), Times(larger.high, larger.digits));
      HWY_UNROLL(2)
      for (int half = 0; half < 2; ++half) {
        const auto lane = hn::BitCast(Codes(), hn::Set(Shorts(), half == 0 ? 0xFF : ~0xFF));
        const auto x_digits = hn::And(x.digits, lane), r_digits = hn::And(r.digits, lane);
        const auto x_low = Times(x.low, x_digits), x_high = Times(x.high, x_digits);
        const auto r_low = Times(r.low, r_digits), r_high = Times(r.high, r_digits);
        add_plain(kX, x_low, x_high), add_plain(kR, r_low, r_high);
        add_product(kXX, x_low, x_low), add_product(kXX + 1, x_high, x_high);
        add_product(kRR, r_low, r_low), add_product(kRR + 1, r_high, r_high);
        add_product(kXR, x_low, r_low), add_product(kXR + 1, x_high, r_high);
        add_product(kAllParts, hn::Add(x_low, x_high), hn::Add(r_low, r_high));
      }
    }
    for (int i = 0; i < kPlain; ++i) words_[i] = products[i];
    for (int i = kPlain; i < kCount; ++i) {
      words_[i] = hn::Add(
          words_[i], hn::WidenMulPairwiseAdd(Words(), plain[i - kPlain], hn::Set(Shorts(), 1)));
    }
    if (++runs_ == kRunsInWords) Carry();
  }

  void AddTo(Partial& partial) {
    Carry();
    const auto whole = [&](int low, int shift) {
      return totals_[low] + (totals_[low + 1] << shift);
    };
    const int64_t x = whole(kX, 8), r = whole(kR, 8), xx = whole(kXX, 16), rr = whole(kRR, 16);
    const int64_t xr = whole(kXR, 16) + 256 * (totals_[kAllParts] - whole(kXR, 0));
    const auto units = [](int64_t sum) { return static_cast<double>(sum) * 0x1p-9; };
    const auto squares = [](int64_t sum) { return static_cast<double>(sum) * 0x1p-18; };
    partial.sums = {units(2 * whole(kLarger, 8) - x - r),
                    units(x - r),
                    squares(xx + rr - 2 * xr),
                    units(x),
                    units(r),
                    squares(xx),
                    squares(rr),
                    squares(xr)};
  }

  using Codes = hn::ScalableTag<int8_t>;
  static constexpr int8_t kNan = 0x7F;
  // With narrower vectors, a run's plain sums could overflow their 16 bits.
  static constexpr bool kIsUsable = hn::MaxLanes(Codes()) >= 32;

  static HWY_INLINE hn::Vec<Codes> SizeOf(hn::Vec<Codes> codes) {
    return hn::And(codes, hn::Set(Codes(), 0x7F));
  }
  // Ranks are ordered as the values are, and neighbouring values have neighbouring ranks.
  static HWY_INLINE hn::Vec<Codes> RankOf(hn::Vec<Codes> codes) {
    return hn::IfNegativeThenNegOrUndefIfZero(codes, SizeOf(codes));
  }
  // `table` has an entry for each of the 16 exponents.
  static HWY_INLINE hn::Vec<Codes> ByExponent(const int8_t* table, hn::Vec<Codes> codes) {
    const auto shifted = hn::BitCast(Codes(), hn::ShiftRight<3>(hn::BitCast(Shorts(), codes)));
    return hn::TableLookupBytes(hn::LoadDup128(Codes(), table),
                                hn::And(shifted, hn::Set(Codes(), 15)));
  }

 private:
  using Shorts = hn::ScalableTag<int16_t>;
  using Words = hn::ScalableTag<int32_t>;
  // Each but kAllParts names the sum of the low parts, which that of the high ones follows.
  enum : uint8_t { kXX = 0, kRR = 2, kXR = 4, kAllParts = 6, kX = 7, kR = 9, kLarger = 11 };
  static constexpr int kPlain = kX, kCount = 13;
  static constexpr int kRunsInWords = 16;  // So many runs cannot overflow a lane of 32 bits.

  // A part is `digits` times that part's power of two, which is unsigned and may be 0.
  struct Factors {
    hn::Vec<Codes> digits, low, high;
  };

  static HWY_INLINE Factors FactorsOf(hn::Vec<Codes> codes) {
    alignas(16) static constexpr int8_t kLow[16] = {1, 1, 2, 4, 8, 16, 32, 64, -128};
    alignas(16) static constexpr int8_t kHigh[16] = {0, 0, 0, 0, 0, 0,  0,  0,
                                                     0, 1, 2, 4, 8, 16, 32, 64};
    // A subnormal's digits are its size, and any other's have the implicit bit.
    const auto eight = hn::Set(Codes(), 8), seven = hn::Set(Codes(), 7);
    const auto digits = hn::Min(SizeOf(codes), hn::OrAnd(eight, codes, seven));
    return {hn::IfNegativeThenNegOrUndefIfZero(codes, digits), ByExponent(kLow, codes),
            ByExponent(kHigh, codes)};
  }

  // Returns the sums of neighbouring lanes' products.
  static HWY_INLINE hn::Vec<Shorts> Times(hn::Vec<Codes> power, hn::Vec<Codes> digits) {
    return hn::SatWidenMulPairwiseAdd(Shorts(), hn::BitCast(hn::ScalableTag<uint8_t>(), power),
                                      digits);
  }

  HWY_NOINLINE void Carry() {
    for (int i = 0; i < kCount && runs_ > 0; ++i) {
      totals_[i] += hn::ReduceSum(hn::ScalableTag<int64_t>(), hn::SumsOf2(words_[i]));
      words_[i] = hn::Zero(Words());
    }
    runs_ = 0;
  }

  hn::Vec<Words> words_[kCount];
  std::array<int64_t, kCount> totals_{};
  int runs_ = 0;
};

// Nearly all pairs are equal or neighbours, which vector code clears. The few others repeat, so
// each is judged once and remembered.
class E4m3Loop {
 public:
  static bool Takes(const Plan& plan) {
    return E4m3Sums::kIsUsable && plan.types.of[kActual] == T::kType &&
           plan.types.of[kExpected] == T::kType && plan.test == ElementTest::kTolerance &&
           !plan.is_masked;
  }

  HWY_INLINE E4m3Loop(const Plan& plan, const Thresholds& thresholds) : plan_(plan) {
    SetThresholds(thresholds);
  }

  // They only ever rise, so what is known of a pair stays true.
  void SetThresholds(const Thresholds& thresholds) {
    thresholds_ = thresholds;
    // Of the pairs one code apart, none has larger quotients than this one of its exponent.
    for (int exponent = 0; exponent < 16; ++exponent) {
      const double r = Widen<T>(8 * exponent), step = Ulp(plan_.ulp, r);
      const Values worst{exponent == 0 ? step : r - step, r, step};
      reach_[exponent] = Classify(worst) == Known::kMatches ? 1 : 0;
    }
  }

  HWY_INLINE void Clear() { sums_.Clear(); }
  void AddTo(Partial& partial) { sums_.AddTo(partial); }

  HWY_INLINE ByteFindings Add(const std::byte* actual, const std::byte* expected) {
    const Codes tag;
    auto top = hn::Zero(tag);
    std::array<uint64_t, kRunElements / 64> far{};
    HWY_UNROLL(8)
    for (int i = 0; i < kRunElements; i += hn::MaxLanes(tag)) {
      if (i % 64 == 0) PrefetchBytesAhead(actual + i, expected + i);
      const auto x = LoadLanes<int8_t>(tag, actual, i), r = LoadLanes<int8_t>(tag, expected, i);
      const auto distance =
          hn::SaturatedAbs(hn::SaturatedSub(E4m3Sums::RankOf(x), E4m3Sums::RankOf(r)));
      far[i / 64] |= hn::BitsFromMask(tag, hn::Gt(distance, E4m3Sums::ByExponent(reach_, r)))
                     << i % 64;
      top = hn::Max(top, hn::Max(E4m3Sums::SizeOf(x), E4m3Sums::SizeOf(r)));
    }
    const bool has_nan = !hn::AllFalse(tag, hn::Eq(top, hn::Set(tag, E4m3Sums::kNan)));
    sums_.Add(actual, expected, has_nan);
    return has_nan ? ByteFindings{.may_raise = true} : LookUp(actual, expected, far);
  }

 private:
  using T = Type<DType::kF8e4m3fn>;
  using Codes = E4m3Sums::Codes;
  enum class Known : uint8_t { kNothing, kMatches, kMismatches };
  // With more pairs than this to look up in a run, the loops for floats are quicker.
  static constexpr int kMostLookups = 48;

  // Returns kNothing for a pair that would raise an extremum.
  HWY_NOINLINE Known Classify(const Values& v) const {
    for (int kind = 0; kind < kExtremumCount; ++kind) {
      if (Quotient(ExtremumFraction<false>(kind, plan_, v)) > thresholds_[kind])
        return Known::kNothing;
    }
    return JudgeWithoutBound(plan_, v).mismatch ? Known::kMismatches : Known::kMatches;
  }

  HWY_INLINE ByteFindings LookUp(const std::byte* actual, const std::byte* expected,
                                 const std::array<uint64_t, kRunElements / 64>& far) {
    // Branches on the masks would be mispredicted, so each word always gives two positions.
    std::array<uint8_t, kRunElements + 2> positions;
    size_t count = 0;
    for (size_t word = 0; word < far.size(); ++word) {
      uint64_t lanes = far[word];
      const size_t end = count + hwy::PopCount(lanes);
      if (end > kMostLookups) return {.may_raise = true};
      do {
        for (int twice = 0; twice < 2; ++twice, lanes &= lanes - 1) {
          positions[count++] = 64 * word + hwy::Num0BitsBelowLS1Bit_Nonzero64(lanes | 1ULL << 63);
        }
      } while (lanes != 0);
      count = end;
    }
    ByteFindings findings;
    for (const uint8_t i : std::span(positions).first(count)) {
      const auto x = static_cast<uint8_t>(actual[i]), r = static_cast<uint8_t>(expected[i]);
      Known& known = known_[r & 0x7F][x ^ (r & 0x80)];  // Negating both changes nothing.
      if (HWY_UNLIKELY(known == Known::kNothing)) {
        known = Classify({Widen<T>(x), Widen<T>(r), Widen<T>(x) - Widen<T>(r)});
        if (known == Known::kNothing) return {.may_raise = true};
      }
      findings.mismatches += known == Known::kMismatches ? 1 : 0;
    }
    return findings;
  }

  E4m3Sums sums_;
  const Plan& plan_;
  Thresholds thresholds_;
  alignas(16) int8_t reach_[16];  // By expected's exponent, so many codes apart need nothing more.
  Known known_[128][256] = {};
};

}  // namespace tensorcmp::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
