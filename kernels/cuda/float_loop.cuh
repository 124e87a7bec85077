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

// A NaN wins.
__device__ __forceinline__ float LargerSize(float largest, float d) {
#if __CUDA_ARCH__ >= 800
  asm("max.NaN.f32 %0, %0, %1;" : "+f"(largest) : "f"(fabsf(d)));
  return largest;
#else
  return __int_as_float(max(__float_as_int(largest), __float_as_int(fabsf(d))));
#endif
}

template <class Format>
class FloatLoop {
 public:
  struct FloatTolerance {
    float floor, base, slope;
  };
  struct Storage {
    FloatTolerance allowances[2];  // The true one lies between these.
  };

  __device__ FloatLoop(const Plan& plan, const TileThresholds& limits, Storage& storage)
      : plan_(plan), limits_(limits), allowances_(storage.allowances) {}

  // x - r is rounded only where one side is not within a factor of two of the other, and the first
  // such pair raises maxSymRel. Until then the limits need no margin, so that ties stay ties.
  __device__ __forceinline__ void Prepare() {
    const Thresholds& thresholds = limits_.thresholds;
    const double margin = thresholds[kMaxSymRel] >= 0.49 ? kFloatMargin : 1;
    const auto quotient = [&](int kind) {
      const bool drops_ties =
          kIsSparse && limits_.are_attained[kind] && thresholds[kind] < kSparseQuotients;
      return drops_ties ? __double2float_ru(thresholds[kind])
                        : FloatBelow(thresholds[kind] * margin);
    };
    abs_ = FloatBelow(thresholds[kMaxAbs] * margin), rel_ = quotient(kMaxRel),
    sym_ = quotient(kMaxSymRel);
    rel_mask_ = thresholds[kMaxRel] < kInfinity ? ~0 : 0;
    // One test serves `worst` and the uncounted mismatches. For the rule ulp, it is that of maxUlp.
    const Tolerance& t = plan_.tolerance;
    counts_ = limits_.NeedsCount(plan_);
    const double worst = counts_ ? thresholds[kWorst] : fmin(thresholds[kWorst], 1.0);
    const auto share = [&](double allowance) {
      return worst == 0 || worst == kInfinity ? worst : worst * allowance * kFloatMargin;
    };
    const double ulps = thresholds[kMaxUlp] * margin;
    const bool ulps_suffice =
        t.per_ulp && t.slope > 0 && ulps / t.slope <= worst && (counts_ || ulps <= t.slope);
    const double allowed_ulps = ulps_suffice ? ulps : share(t.slope);
    ulp_ = FloatBelow(__dmul_rd(t.per_ulp ? fmin(ulps, allowed_ulps) : ulps, plan_.ulp.epsilon));
    slope_ = t.per_ulp ? 0 : FloatBelow(share(t.slope));
    base_ = t.per_ulp ? FLT_MAX : FloatBelow(share(t.base)), floor_ = FloatBelow(share(t.floor));
    ulp_floor_ = static_cast<float>(plan_.ulp.floor);
    is_plain_ = t.floor == 0 && plan_.test != ElementTest::kBits;
    if (!counts_) return;
    const auto bound = [&](double value) {
      return Lane() == 0 ? FloatBelow(value * margin) : __double2float_ru(value * (2 - margin));
    };
    __syncwarp();
    if (Lane() < 2) {
      allowances_[Lane()] = {bound(t.floor), bound(t.base),
                             bound(t.slope * (t.per_ulp ? plan_.ulp.epsilon : 1))};
    }
    __syncwarp();
  }

  __device__ __forceinline__ void Load(Step<Format>& step) { items_.Load(step); }

  __device__ __forceinline__ bool IsClear() const {
    float largest = 0;
    int signs = 0, rel_signs = 0, over_signs = 0;
#pragma unroll
    for (int i = 0; i < Items::kCount; ++i) {
      const float x = items_.x(i), r = items_.r(i), size = fabsf(x - r);
      const float power = fmaxf(PowerOf(r), ulp_floor_);
      largest = LargerSize(largest, size);
      rel_signs |= __float_as_int(fmaf(rel_, fabsf(r), -size));
      signs |= __float_as_int(fmaf(sym_, fmaxf(fabsf(x), fabsf(r)), -size)) |
               __float_as_int(fmaf(ulp_, power, -size));
      over_signs |= __float_as_int(__fmaf_rd(slope_, fabsf(r), base_) - size);
    }
    if (!is_plain_) over_signs = UnusualSigns();
    signs |= over_signs | (rel_signs & rel_mask_) | (items_.HidesNan() ? -1 : 0);
    return (signs | (largest <= abs_ ? 0 : -1)) >= 0;
  }

  __device__ bool counts() const { return counts_; }

  __device__ __forceinline__ int Count() const {
    const FloatTolerance low = allowances_[0], high = allowances_[1];
    const unsigned kept_bits = plan_.tolerance.per_ulp ? 0x7F80'0000 : 0x7FFF'FFFF;
    const float least = plan_.tolerance.per_ulp ? ulp_floor_ : 0;
    unsigned count = 0, doubts = 0;
#pragma unroll
    for (int i = 0; i < Items::kCount; ++i) {
      const float r = items_.r(i), size = fabsf(items_.x(i) - r);
      const float scale = fmaxf(__uint_as_float(__float_as_uint(r) & kept_bits), least);
      const unsigned may_be =
          __float_as_uint(fmaxf(__fmaf_rd(low.slope, scale, low.base), low.floor) - size);
      const unsigned surely =
          __float_as_uint(fmaxf(__fmaf_ru(high.slope, scale, high.base), high.floor) - size);
      count += surely >> 31, doubts |= may_be ^ surely;
    }
    return doubts >> 31 != 0 ? kUnclear : static_cast<int>(count);
  }

  __device__ __forceinline__ void Add() {
    sums_.template Add<Items::kCount>(items_.actual.words, items_.expected.words);
  }
  __device__ __forceinline__ bool Finish(Sums& sums) const { return sums_.Finish(sums); }

 private:
  using Items = LaneFloats<Format>;
  static constexpr bool kIsSparse =
      HasSparseQuotients(Items::Actual::kType, Items::Expected::kType);

  // The result is negative if an item may fail a rule that has a floor, or compares bits.
  __device__ __forceinline__ int UnusualSigns() const {
    int signs = 0;
    if constexpr (Format::kMayBeBitwise) {
      if (plan_.test == ElementTest::kBits) {
#pragma unroll
        for (int i = 0; i < items_.actual.kCount; ++i)
          signs |= items_.actual.words[i] ^ items_.expected.words[i];
        return signs != 0 ? -1 : 0;
      }
    }
#pragma unroll
    for (int i = 0; i < Items::kCount; ++i) {
      const float r = items_.r(i), allowance = fmaxf(__fmul_rd(slope_, fabsf(r)), floor_);
      signs |= __float_as_int(allowance - fabsf(items_.x(i) - r));
    }
    return signs;
  }

  const Plan& plan_;
  const TileThresholds& limits_;
  FloatTolerance* const allowances_;
  Items items_;
  NarrowSums<typename Items::Actual, typename Items::Expected> sums_;
  float abs_ = 0, rel_ = 0, sym_ = 0, ulp_ = 0, ulp_floor_ = 0, base_ = 0, slope_ = 0, floor_ = 0;
  int rel_mask_ = 0;
  bool is_plain_ = false, counts_ = false;
};

}  // namespace tensorcmp::cuda
