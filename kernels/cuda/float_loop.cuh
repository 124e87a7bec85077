// This fast loop takes floats of at most 32 bits, and screens them in fp32. Every rounding errs
// towards the exact loop.
#pragma once

#include <cfloat>

#include "kernels/cuda/sums.cuh"

namespace tensorcmp::cuda {

// A lane's share of a step of floats.
template <class Format>
struct LaneFloats {
  using Actual = typename Format::ActualType;
  using Expected = typename Format::ExpectedType;
  static constexpr int kCount = Step<Format>::kElements / kWarp;

  __device__ __forceinline__ void Load(Step<Format>& step) {
    actual.Read(step.Operand(kActual)), expected.Read(step.Operand(kExpected));
  }
  __device__ __forceinline__ float x(int i) const { return FloatAt<Actual>(actual.words, i); }
  __device__ __forceinline__ float r(int i) const { return FloatAt<Expected>(expected.words, i); }

  // Returns whether HalvesOf has hidden a NaN.
  __device__ __forceinline__ bool HidesNan() const {
    unsigned carries = 0;
    if constexpr (kHalvesHideNan<Actual>) {
#pragma unroll
      for (const unsigned word : actual.words) carries |= (word & 0x7F7F'7F7F) + 0x0101'0101;
    }
    return (carries & 0x8080'8080) != 0;
  }

  LaneWords<Actual, Step<Format>, kLoadBytes / Expected::kBytes> actual;
  LaneWords<Expected, Step<Format>, kLoadBytes / Expected::kBytes> expected;
};

// A rounded difference is within this factor of the true one.
inline constexpr double kFloatMargin = 1 - 0x1p-22;

__device__ __forceinline__ float FloatBelow(double value) {
  return fminf(__double2float_rd(value), FLT_MAX);
}

// Rounding up needs no margin in the limits, so ties stay ties, such as those of a rectifier's
// zeros.
__device__ __forceinline__ float SizeAbove(float x, float r) {
  return fmaxf(__fsub_ru(x, r), __fsub_ru(r, x));
}

// A NaN wins.
__device__ __forceinline__ float LargerSize(float largest, float d) {
#if __CUDA_ARCH__ >= 800
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(largest) : "f"(fabsf(d)));
  return largest;
#else
  return __int_as_float(max(__float_as_int(largest), __float_as_int(fabsf(d))));
#endif
}

// An item needs nothing more if abs(d) is at most `abs`, and at most each of the next three times
// its extremum's denominator, and within the tolerance that the last three give.
struct alignas(kLoadBytes) ScreenLimits {
  float abs, rel, sym, ulp, floor, base, slope;
};

template <class Format>
class FloatLoop {
 public:
  struct FloatTolerance {
    float floor, base, slope;
  };
  struct Storage {
    ScreenLimits screen;
    FloatTolerance allowances[2];  // The true one lies between these.
  };

  __device__ FloatLoop(const Plan& plan, const TileThresholds& limits, Storage& storage)
      : plan_(plan), limits_(limits), screen_(storage.screen), allowances_(storage.allowances) {}

  __device__ __forceinline__ void Prepare() {
    const Tolerance& t = plan_.tolerance;
    counts_ = limits_.NeedsCount(plan_);
    const ScreenLimits screen = LimitsOf(counts_);
    rel_mask_ = limits_.thresholds[kMaxRel] < kInfinity ? ~0 : 0;
    ulp_floor_ = static_cast<float>(plan_.ulp.floor);
    is_linear_ = t.floor == 0 && !t.per_ulp, is_bitwise_ = plan_.test == ElementTest::kBits;
    const double margin = MayRound() ? kFloatMargin : 1;
    const auto bound = [&](double value) {
      return Lane() == 0 ? FloatBelow(value * margin) : __double2float_ru(value * (2 - margin));
    };
    __syncwarp();
    if (Lane() == 0) screen_ = screen;
    if (counts_ && Lane() < 2) {
      allowances_[Lane()] = {bound(t.floor), bound(t.base),
                             bound(t.slope * (t.per_ulp ? plan_.ulp.epsilon : 1))};
    }
    __syncwarp();
  }

  __device__ __forceinline__ void Load(Step<Format>& step) { items_.Load(step); }

  __device__ __forceinline__ bool IsClear() {
    return counts_ && is_linear_ ? Screen<true>() : Screen<false>();
  }

  __device__ bool counts() const { return counts_; }

  __device__ __forceinline__ int Count(Step<Format>& step) {
    if (is_linear_) return linear_count_;
    // Otherwise the compiler keeps the decoded items of the screen, and runs out of registers.
    __syncwarp(), Load(step);
    const FloatTolerance low = allowances_[0], high = allowances_[1];
    const unsigned kept_bits = plan_.tolerance.per_ulp ? 0x7F80'0000 : 0x7FFF'FFFF;
    const float least = plan_.tolerance.per_ulp ? ulp_floor_ : 0;
    Counter counter;
#pragma unroll
    for (int i = 0; i < Items::kCount; ++i) {
      const float r = items_.r(i);
      const float scale = fmaxf(__uint_as_float(__float_as_uint(r) & kept_bits), least);
      counter.Add(fabsf(items_.x(i) - r), fmaxf(__fmaf_rd(low.slope, scale, low.base), low.floor),
                  fmaxf(__fmaf_ru(high.slope, scale, high.base), high.floor));
    }
    return counter.Total();
  }

  __device__ __forceinline__ void Add() {
    sums_.template Add<Items::kCount>(items_.actual.words, items_.expected.words);
  }
  __device__ __forceinline__ bool Finish(Sums& sums) const { return sums_.Finish(sums); }

 protected:
  using Items = LaneFloats<Format>;

  // x - r is rounded only where one side is not within a factor of two of the other, and the first
  // such pair raises maxSymRel.
  __device__ bool MayRound() const { return limits_.thresholds[kMaxSymRel] >= 0.49; }

  // Mismatches get through these limits only if they are counted apart.
  __device__ __forceinline__ ScreenLimits LimitsOf(bool counts) const {
    const Thresholds& thresholds = limits_.thresholds;
    const auto quotient = [&](int kind) {
      const bool drops_ties =
          kIsSparse && limits_.are_attained[kind] && thresholds[kind] < kSparseQuotients;
      return drops_ties ? __double2float_ru(thresholds[kind]) : FloatBelow(thresholds[kind]);
    };
    // One test serves `worst` and the uncounted mismatches. For the rule ulp, it is that of maxUlp.
    const Tolerance& t = plan_.tolerance;
    const double worst = counts ? thresholds[kWorst] : fmin(thresholds[kWorst], 1.0);
    const auto share = [&](double allowance) {
      return worst == 0 || worst == kInfinity ? worst : worst * allowance * kFloatMargin;
    };
    double ulps = thresholds[kMaxUlp];
    const bool ulps_suffice = t.slope > 0 && ulps / t.slope <= worst && (counts || ulps <= t.slope);
    if (t.per_ulp && !ulps_suffice) ulps = fmin(ulps, share(t.slope));
    return {.abs = FloatBelow(thresholds[kMaxAbs]),
            .rel = quotient(kMaxRel),
            .sym = thresholds[kMaxSymRel] < 2 ? quotient(kMaxSymRel) : FLT_MAX,  // None is above 2.
            .ulp = FloatBelow(__dmul_rd(ulps, plan_.ulp.epsilon)),
            .floor = FloatBelow(share(t.floor)),
            .base = t.per_ulp ? FLT_MAX : FloatBelow(share(t.base)),
            .slope = t.per_ulp ? 0 : FloatBelow(share(t.slope))};
  }

  const Plan& plan_;
  const TileThresholds& limits_;
  Items items_;

 private:
  static constexpr bool kIsSparse =
      HasSparseQuotients(Items::Actual::kType, Items::Expected::kType);

  // Counts the mismatches among items whose allowances are known to lie between two floats.
  struct Counter {
    __device__ __forceinline__ void Add(float size, float low, float high) {
      const unsigned may_be = __float_as_uint(low - size), surely = __float_as_uint(high - size);
      count += surely >> 31, doubts |= may_be ^ surely;
    }
    __device__ int Total() const { return doubts >> 31 != 0 ? kUnclear : static_cast<int>(count); }

    unsigned count = 0, doubts = 0;
  };

  // Under the usual rule, it can count in the same pass.
  template <bool kCounts>
  __device__ __forceinline__ bool Screen() {
    const FloatTolerance low = allowances_[0], high = allowances_[1];
    Counter counter;
    float largest = 0;
    int signs = 0, rel_signs = 0;
#pragma unroll
    for (int i = 0; i < Items::kCount; ++i) {
      const float x = items_.x(i), r = items_.r(i), size = SizeAbove(x, r);
      const float power = fmaxf(PowerOf(r), ulp_floor_);
      largest = LargerSize(largest, size);
      rel_signs |= __float_as_int(fmaf(screen_.rel, fabsf(r), -size));
      signs |= __float_as_int(fmaf(screen_.sym, fmaxf(fabsf(x), fabsf(r)), -size)) |
               __float_as_int(fmaf(screen_.ulp, power, -size));
      const float allowance = __fmaf_rd(screen_.slope, fabsf(r), screen_.base);
      signs |= __float_as_int((kCounts ? allowance : fmaxf(allowance, screen_.floor)) - size);
      if constexpr (kCounts) {
        counter.Add(size, __fmaf_rd(low.slope, fabsf(r), low.base),
                    __fmaf_ru(high.slope, fabsf(r), high.base));
      }
    }
    linear_count_ = counter.Total();
    if constexpr (Format::kMayBeBitwise && !kCounts) {
      if (is_bitwise_ && !items_.actual.HasBitsOf(items_.expected)) return false;
    }
    signs |= (rel_signs & rel_mask_) | (items_.HidesNan() ? -1 : 0);
    return (signs | (largest <= screen_.abs ? 0 : -1)) >= 0;
  }

  ScreenLimits& screen_;
  FloatTolerance* const allowances_;
  NarrowSums<typename Items::Actual, typename Items::Expected> sums_;
  float ulp_floor_ = 0;
  int rel_mask_ = 0, linear_count_ = 0;
  bool is_bitwise_ = false, is_linear_ = false, counts_ = false;
};

}  // namespace tensorcmp::cuda
