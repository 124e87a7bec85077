// These two classes add a lane's quantized elements, which share a scale and a zero point. Begin
// says whether they can. Add returns an element's actual value and its error's size, as a screen in
// their Number takes them.
#pragma once

#include "kernels/cuda/float_loop.cuh"

namespace tensorcmp::cuda {

class ScaledDoubles {
 public:
  using Number = double;

  __device__ static double Below(double value) { return value; }
  __device__ static double Limit(double value) { return value; }
  __device__ static int Sign(double value) { return UpperHalf(value); }

  // Returns whether no square leaves the range of doubles.
  __device__ __forceinline__ bool Begin(double scale, double zero,
                                        const float (&expected)[kItems]) {
    scale_ = scale, zero_ = zero;
    float sizes = 0;
#pragma unroll
    for (const float r : expected) sizes += fabsf(r);
    return std::fabs(scale) >= 0x1p-60 && std::fabs(scale) <= 0x1p60 && sizes <= FLT_MAX &&
           (zero == 0 || (std::fabs(zero) >= 0x1p-60 && std::fabs(zero) <= 0x1p20));
  }

  __device__ __forceinline__ std::array<double, 2> Add(double unit, double r, Sums& sums) const {
    const double x = (unit - zero_) * scale_, d = x - r;
    sums[kSumAbsD] += std::fabs(d);
    AddSignedSums({x, r, d}, sums);
    return {x, std::fabs(d)};
  }

  __device__ void End() {}
  __device__ void Finish(Sums& /*sums*/) const {}

 private:
  double scale_ = 0, zero_ = 0;
};

// This one serves the cards with slow fp64.
class ScaledFloats {
 public:
  using Number = float;

  __device__ static float Below(double value) { return FloatBelow(value); }
  __device__ static float Limit(double value) { return FloatBelow(value * kFloatMargin); }
  __device__ static int Sign(float value) { return __float_as_int(value); }

  // Returns whether two floats hold each actual value, and no square leaves the range of floats.
  // A value has at most 11 bits from its unit and 36 from its scale.
  __device__ __forceinline__ bool Begin(double scale, double zero,
                                        const float (&expected)[kItems]) {
    const auto high = static_cast<float>(scale);
    scale_ = {high * kGain, static_cast<float>(scale - high) * kGain};
    zero_ = rintf(static_cast<float>(zero));
    const auto is_within = [](float v, float most) {
      return fabsf(v) >= 0x1p-32F && fabsf(v) <= most;
    };
    bool fits = __double2loint(scale) % (1 << 17) == 0 && is_within(high, 0x1p16F) &&
                zero_ == zero && fabsf(zero_) <= 0x1p10F;
#pragma unroll
    for (const float r : expected) fits &= r == 0 || is_within(r, 0x1p32F);
    return fits;
  }

  __device__ __forceinline__ std::array<float, 2> Add(float unit, float r, Sums& /*sums*/) {
    const float steps = unit - zero_, high = steps * scale_.high;
    const FloatPair x{high, fmaf(steps, scale_.low, fmaf(steps, scale_.high, -high))};
    FloatPair d = x;
    d.Add(-r * kGain), d.Renormalize();
    pairs_.Add(x, r * kGain, d);
    return {high * (1 / kGain), fabsf(d.high) * (1 / kGain)};
  }

  __device__ __forceinline__ void End() { pairs_.Renormalize(); }

  __device__ __forceinline__ void Finish(Sums& sums) const {
#pragma unroll
    for (int i = 0; i < kSumTerm; ++i) {
      const bool is_product = i == kSumDD || i >= kSumXX;
      sums[i] += pairs_.of[i].Wide() * (is_product ? 1 / (kGain * kGain) : 1 / kGain);
    }
  }

 private:
  // Values are multiplied by this, so that the square of the least difference does not underflow.
  static constexpr float kGain = 0x1p24F;

  FloatPair scale_;
  float zero_ = 0;
  SumsInPairs pairs_;
};

using ScaledSums = std::conditional_t<kHasFastFp64, ScaledDoubles, ScaledFloats>;

}  // namespace tensorcmp::cuda
