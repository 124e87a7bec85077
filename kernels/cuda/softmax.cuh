// Adds up a lane's share of two softmaxes, in whatever arithmetic the card is fast at.
#pragma once

#include <numbers>

#include "kernels/cuda/sums.cuh"

namespace tensorcmp::cuda {

// Computes exponentials in pairs of floats, to about 1e-13. One float could not hold a small
// divergence.
struct PairExponential {
  // A lower exponent gives 0.
  static constexpr float kLeast = -64;

  // The whole warp calls it.
  __device__ __forceinline__ void Prepare() {
    const double power = std::exp(Lane() * kStep);
    highs[Lane()] = static_cast<float>(power);
    lows[Lane()] = static_cast<float>(power - static_cast<float>(power));
    __syncwarp();
  }

  // The exponent is at most 0, or NaN.
  __device__ __forceinline__ FloatPair operator()(FloatPair exponent) const {
    constexpr float kRounder = 0x1.8p23F, kStepHigh = kStep, kStepLow = kStep - kStepHigh;
    const bool counts = exponent.high >= kLeast;
    if (!counts) exponent = {};
    // The exponent is `steps` times kStep, plus t, which is exact, plus `rest`.
    const float rounded = fmaf(exponent.high, 1 / kStepHigh, kRounder), steps = rounded - kRounder;
    const float t = fmaf(steps, -kStepHigh, exponent.high),
                rest = fmaf(steps, -kStepLow, exponent.low);
    // The next pair is exp(t + rest) - 1. Only the series' first two terms need both floats.
    const float half = 0.5F * t, second = half * t, high = t + second;
    const float later = t * fmaf(fmaf(t, 1.0F / 60, 1.0F / 12), t, 1.0F / 3);
    float low = ((t - high) + second) + fmaf(second, later, fmaf(half, t, -second));
    low = fmaf(rest, high + low, low) + rest;

    const int whole_steps = __float_as_int(rounded) - __float_as_int(kRounder);
    const float table_high = highs[whole_steps & (kWarp - 1)],
                table_low = lows[whole_steps & (kWarp - 1)];
    const float product = table_high * high, sum = table_high + product;
    const float errors = ((table_high - sum) + product) + fmaf(table_high, high, -product);
    const float sum_low = fmaf(table_high, low, errors + fmaf(table_low, high, table_low));
    const float power = counts ? __int_as_float((127 + (whole_steps >> 5)) << 23) : 0;
    return {sum * power, sum_low * power};
  }

  static constexpr double kStep = std::numbers::ln2 / kWarp;
  float highs[kWarp], lows[kWarp];  // They hold the exponentials of the first multiples of kStep.
};

// This does Softmaxes::Add's work in pairs of floats.
class PairSoftmaxes {
 public:
  __device__ PairSoftmaxes(const PairExponential& exponential, float largest_x, float largest_r)
      : exponential_(exponential), largest_x_(largest_x), largest_r_(largest_r) {}

  __device__ __forceinline__ void Add(float x, float r) {
    FloatPair a{r}, b{x};
    a.Add(-largest_r_), b.Add(-largest_x_);
    is_accurate_ &= b.high >= kFarBelow || !(a.high >= kLeastExponent - 1.0F);
    const FloatPair weight = exponential_(a);
    weights_[kActual].Add(exponential_(b)), weights_[kExpected].Add(weight);
    FloatPair gap = a;
    gap.Add({-b.high, -b.low});
    if (weight.high == 0) gap = {};
    gaps_.AddProduct<false>(weight.high, gap.high);
    gaps_.low += fmaf(weight.high, gap.low, weight.low * gap.high);
    if (++count_ % 4 != 0) return;
    weights_[kActual].Renormalize(), weights_[kExpected].Renormalize(), gaps_.Renormalize();
  }

  // It is not once actual has put a likely element so far down that even a tiny weight matters.
  __device__ bool is_accurate() const { return is_accurate_; }

  __device__ __forceinline__ Softmaxes Wide() const {
    return {{largest_x_, largest_r_},
            {weights_[kActual].Wide(), weights_[kExpected].Wide()},
            gaps_.Wide()};
  }

 private:
  static constexpr float kFarBelow = -0x1p16F;

  const PairExponential& exponential_;
  const float largest_x_, largest_r_;
  FloatPair weights_[2], gaps_;
  unsigned count_ = 0;
  bool is_accurate_ = true;
};

template <class Number>
inline constexpr bool kSoftmaxesUsePairs = !kHasFastFp64 && std::is_same_v<Number, float>;

// for_each(add) calls add(x, r) for each of the lane's scores. It may be called twice.
template <class Number, class ForEach>
__device__ __forceinline__ Softmaxes SumSoftmaxes(const PairExponential& exponential,
                                                  Number largest_x, Number largest_r,
                                                  const ForEach& for_each) {
  if constexpr (kSoftmaxesUsePairs<Number>) {
    PairSoftmaxes pairs(exponential, largest_x, largest_r);
    for_each([&](float x, float r) { pairs.Add(x, r); });
    if (pairs.is_accurate()) return pairs.Wide();
  }
  Softmaxes wide{{largest_x, largest_r}};
  for_each([&](double x, double r) { wide.Add(x, r); });
  return wide;
}

}  // namespace tensorcmp::cuda
