// This fast loop takes two operands of one 8-bit type. Expected has only 256 values, so a table
// holds for each the range of actual that needs nothing more, and one packed step tests both its
// ends.
#pragma once

#include "kernels/cuda/sums.cuh"

namespace tensorcmp::cuda {

// Packed dot products keep these, exactly.
template <class T>
class IntegerSums {
 public:
  template <int kCount>
  __device__ __forceinline__ void Add(const unsigned* actual, const unsigned* expected) {
#pragma unroll
    for (int i = 0; i < kCount / 4; ++i) {
      const Integer x = actual[i], r = expected[i], ones = 0x0101'0101;
      // Each byte of this is at least 128 if x >= r, unless their top bits differ.
      const unsigned top = 0x8080'8080, lower = (actual[i] | top) - (expected[i] & ~top);
      const unsigned differ = actual[i] ^ expected[i];
      const unsigned at_least =
          (differ & (kIsSigned ? expected[i] : actual[i])) | (~differ & lower);
      unsigned chosen;
      asm("prmt.b32 %0, %1, 0, 0xBA98;"
          : "=r"(chosen)
          : "r"(at_least));  // It spreads the top bits.
      larger_ = __dp4a(static_cast<Integer>(expected[i] ^ (differ & chosen)), ones, larger_);
      x_ = __dp4a(x, ones, x_), r_ = __dp4a(r, ones, r_);
      xx_ = __dp4a(x, x, xx_), rr_ = __dp4a(r, r, rr_), xr_ = __dp4a(x, r, xr_);
    }
  }

  __device__ __forceinline__ bool Finish(Sums& sums) const {
    const int64_t x = WarpSum(x_), r = WarpSum(r_), larger = WarpSum(larger_);
    const int64_t xx = WarpSum(xx_), rr = WarpSum(rr_), xr = WarpSum(xr_);
    const int64_t all[kSumTerm] = {2 * larger - x - r, x - r, xx + rr - 2 * xr, x, r, xx, rr, xr};
#pragma unroll
    for (int i = 0; i < kSumTerm; ++i) sums[i] = static_cast<int>(all[i]);
    return true;
  }

 private:
  static constexpr bool kIsSigned = T::kKind == Kind::kSigned;
  using Integer = std::conditional_t<kIsSigned, int, unsigned>;

  Integer larger_ = 0, x_ = 0, r_ = 0, xx_ = 0, rr_ = 0, xr_ = 0;
};

template <class Format>
class ByteLoop {
  using T = typename Format::ActualType;
  static constexpr bool kIsFloat = T::kKind == Kind::kFloat;

 public:
  // A row has minus the first value above the range, and the first one below it. An integer is held
  // as its code plus 1,024, with the sign bit flipped.
  struct Storage {
    __half2 rows[256];
    __half2 allowed[256];  // These ranges are those that match, if mismatches are counted.
  };

  __device__ ByteLoop(const Plan& plan, const TileThresholds& limits, Storage& storage)
      : plan_(plan), limits_(limits), storage_(storage) {}

  __device__ __forceinline__ void Prepare() {
    // Different quotients of such values are much further apart than this.
    const double sym = limits_.thresholds[kMaxSymRel] *
                       (limits_.are_attained[kMaxSymRel] ? 1 + 0x1p-44 : 1 - 0x1p-44);
    const double down = sym >= 2 ? 0x1p60 : sym, up = sym >= 1 ? 0x1p60 : sym / (1 - sym);
    const bool was_counting = counts_;
    counts_ = limits_.NeedsCount(plan_);
    __syncwarp();
    FillRows(storage_.rows, [&](double r) {
      const double size = LargestSize(r);
      return r == 0 && sym >= 1 ? double2{size, size}
                                : double2{fmin(size, down * r), fmin(size, up * r)};
    });
    if (counts_ && !was_counting) {
      FillRows(storage_.allowed, [&](double r) {
        const double allowance = Allowance(plan_.tolerance, plan_.ulp, r);
        return double2{allowance, allowance};
      });
    }
    // By the time a step is added, no error in it is above the thresholds.
    are_near_ = limits_.thresholds[kMaxUlp] <= E5m2Sums::kNearUlps;
    is_bitwise_ = plan_.test == ElementTest::kBits;
    __syncwarp();
  }

  __device__ __forceinline__ void Load(Step<Format>& step) {
    actual_.Read(step.Operand(kActual)), expected_.Read(step.Operand(kExpected));
    if (is_bitwise_) first_signs_ = actual_.HasBitsOf(expected_) ? ~0U : 0;
    if constexpr (T::kKind == Kind::kBool) {
      const auto truths = [](unsigned word) {
        return (((word & 0x7F7F'7F7F) + 0x7F7F'7F7F) | word) >> 7 & 0x0101'0101;
      };
#pragma unroll
      for (int i = 0; i < Words::kCount; ++i) {
        actual_.words[i] = truths(actual_.words[i]),
        expected_.words[i] = truths(expected_.words[i]);
      }
    }
#pragma unroll
    for (int i = 0; i < kCount / 2; ++i) halves_[i] = ActualHalves(actual_.words[i / 2], i % 2);
  }

  __device__ __forceinline__ bool IsClear() const {
    unsigned signs = first_signs_;
#pragma unroll
    for (int i = 0; i < kCount; ++i) signs &= Signs(storage_.rows, i);
    return (signs & kSignBits) == kSignBits;
  }

  __device__ bool counts() const { return counts_; }

  // A finite value is outside at most one end of its range.
  __device__ __forceinline__ int Count(Step<Format>& /*step*/) const {
    int mismatches = 2 * kCount;
#pragma unroll
    for (int i = 0; i < kCount; i += 2) {
      int signs;  // Each of its bytes is -1 if one of the four halves is negative.
      asm("prmt.b32 %0, %1, %2, 0xFDB9;"
          : "=r"(signs)
          : "r"(Signs(storage_.allowed, i)), "r"(Signs(storage_.allowed, i + 1)));
      mismatches = __dp4a(signs, 0x0101'0101, mismatches);
    }
    return mismatches;
  }

  __device__ __forceinline__ void Add() {
    if constexpr (std::is_same_v<decltype(sums_), E5m2Sums>) {
      if (are_near_) return sums_.template Add<kCount, true>(halves_, expected_.words);
    }
    sums_.template Add<kCount>(kIsFloat ? halves_ : actual_.words, expected_.words);
  }
  __device__ __forceinline__ bool Finish(Sums& sums) const { return sums_.Finish(sums); }

 private:
  using Words = LaneWords<T, Step<Format>, kLoadBytes>;
  static constexpr int kCount = 4 * Words::kCount;
  static constexpr unsigned kRowBytes = sizeof(__half2);
  static constexpr unsigned kFlip = T::kKind == Kind::kSigned ? 0x80 : 0;

  static constexpr unsigned kSignBits = 0x8000'8000;

  // Both halves of the result are negative if the item is inside its range. A NaN comes out
  // positive.
  __device__ __forceinline__ unsigned Signs(const __half2* rows, int i) const {
    // One dot product picks the code's byte, and makes its row's address.
    const auto table = static_cast<unsigned>(__cvta_generic_to_shared(rows));
    const unsigned address = __dp4a(expected_.words[i / 4], kRowBytes << i % 4 * 8, table);
    const auto row = *static_cast<const __half2*>(__cvta_shared_to_generic(address));
    return WordOf(
        __hfma2(__half2half2(HalfOf(halves_[i / 2], i % 2)), __floats2half2_rn(1, -1), row));
  }

  // For an r that is not negative, reach(r) returns how far its range goes down and up.
  template <class Reach>
  __device__ __forceinline__ void FillRows(__half2* rows, const Reach& reach) const {
    constexpr bool kIsSigned = T::kKind == Kind::kSigned;
    // In two's complement, the lowest value has no opposite.
    constexpr int kEnd = kIsFloat ? 128 : kIsSigned ? 129 : 256;
#pragma unroll 1
    for (int code = Lane(); code < kEnd; code += kWarp) {
      const double r = std::fabs(Widen<T>(code));
      const auto [below, above] = reach(r);
      rows[code] = RowOf(r, below, above);
      if constexpr (kIsFloat || kIsSigned)
        rows[kIsFloat ? code + 128 : -code & 255] = RowOf(-r, above, below);
    }
  }

  // Returns the largest abs(d) that needs nothing more, leaving maxSymRel aside.
  __device__ __forceinline__ double LargestSize(double r) const {
    // Infinity times zero is NaN, which fmin passes over: nothing raises such an extremum.
    const auto limit = [&](int kind, double denominator) {
      const double margin = __dmul_rd(limits_.tie_margins[kind], denominator);
      return __fma_rd(limits_.thresholds[kind], denominator, margin);
    };
    const double allowance = Allowance(plan_.tolerance, plan_.ulp, r);
    return fmin(
        fmin(fmin(limits_.thresholds[kMaxAbs], counts_ ? kInfinity : allowance), limit(kMaxRel, r)),
        fmin(limit(kMaxUlp, Ulp(plan_.ulp, r)), limit(kWorst, allowance)));
  }

  __device__ __forceinline__ static __half2 RowOf(double r, double below, double above) {
    constexpr double kOffset = kIsFloat ? 0 : 1024 + kFlip;
    constexpr float kTop = !kIsFloat ? 2000 : T::kType == DType::kF8e4m3fn ? 448 : 57344;
    // Returns the first half above a bound.
    const auto beyond = [&](double center, double reach) {
      const float bound = fmaxf(fminf(__double2float_rd(__dadd_rd(center, reach)), kTop), -57344);
      const unsigned short bits = __half_as_ushort(__float2half_rd(bound + 0.0F));  // Not -0.
      return __ushort_as_half(bound < 0 ? bits - 1 : bits + 1);
    };
    const __half2 row =
        __hneg2(__halves2half2(beyond(r + kOffset, above), beyond(-r - kOffset, below)));
    return std::isfinite(r) ? row : __half2{};
  }

  __device__ __forceinline__ static unsigned ActualHalves(unsigned word, int half) {
    return kIsFloat ? HalvesOf<T>(word, half)
                    : __byte_perm(word ^ kFlip * 0x0101'0101, 0x64, half == 0 ? 0x4140 : 0x4342);
  }

  const Plan& plan_;
  const TileThresholds& limits_;
  Storage& storage_;
  Words actual_, expected_;
  unsigned halves_[kCount / 2];  // These are actual as f16.
  std::conditional_t<kIsFloat, NarrowSums<Type<DType::kF16>, T>, IntegerSums<T>> sums_;
  unsigned first_signs_ = ~0U;  // Under the rule bitwise, it is 0 if any bits differ.
  bool is_bitwise_ = false, counts_ = false, are_near_ = false;
};

}  // namespace tensorcmp::cuda
