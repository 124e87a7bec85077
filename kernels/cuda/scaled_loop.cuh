// This fast loop takes the usual quantized pair: 8-bit integers with scales, against plain floats.
// It adds a staged run to the sums, and asks whether an element needs the general loop as well.
#pragma once

#include <cfloat>

#include "kernels/cuda/float_loop.cuh"
#include "kernels/cuda/float_reader.cuh"
#include "kernels/cuda/group.cuh"

namespace tensorcmp::cuda {

// It has room for the widest expected type.
using ScaledFormat = SizedFormat<1, 4>;

inline bool HasScaledLoop(const Plan& plan) {
  const OperandTypes& types = plan.types;
  const DType actual = types.of[kActual], expected = types.of[kExpected];
  const int shift = types.Shift(kActualScale);
  return (actual == DType::kI8 || actual == DType::kU8) &&
         (expected == DType::kF32 || expected == DType::kBf16 || expected == DType::kF16) &&
         shift >= 0 && 1 << shift >= kItems && !types.Has(kExpectedScale) &&
         (!types.Has(kActualZero) || types.Shift(kActualZero) == shift) &&
         plan.test == ElementTest::kTolerance && !plan.tolerance.per_ulp && !plan.is_masked;
}

// The next two classes add a lane's elements, which share a scale and a zero point. Add returns an
// element's actual value and its error's size, as the screen takes them.
class ScaledDoubles {
 public:
  using Number = double;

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

  __device__ __forceinline__ std::array<double, 2> Add(int unit, double r, Sums& sums) const {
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

  __device__ static float Limit(double value) { return FloatBelow(value * kFloatMargin); }
  __device__ static int Sign(float value) { return __float_as_int(value); }

  // Returns whether two floats hold each actual value, and no square leaves the range of floats.
  __device__ __forceinline__ bool Begin(double scale, double zero,
                                        const float (&expected)[kItems]) {
    scale_ = static_cast<float>(scale), zero_ = rintf(static_cast<float>(zero));
    const auto is_moderate = [](float v) { return fabsf(v) >= 0x1p-32F && fabsf(v) <= 0x1p32F; };
    bool fits = scale_ == scale && zero_ == zero && fabsf(zero_) <= 0x1p20F && is_moderate(scale_);
#pragma unroll
    for (const float r : expected) fits &= r == 0 || is_moderate(r);
    return fits;
  }

  __device__ __forceinline__ std::array<float, 2> Add(int unit, float r, Sums& /*sums*/) {
    const float steps = static_cast<float>(unit) - zero_, high = steps * scale_;
    const FloatPair x{high, fmaf(steps, scale_, -high)};
    FloatPair d = x;
    d.Add(-r), d.Renormalize();
    pairs_.Add(x, r, d);
    return {high, fabsf(d.high)};
  }

  __device__ __forceinline__ void End() { pairs_.Renormalize(); }

  __device__ __forceinline__ void Finish(Sums& sums) const {
#pragma unroll
    for (int i = 0; i < kSumTerm; ++i) sums[i] += pairs_.of[i].Wide();
  }

 private:
  float scale_ = 0, zero_ = 0;
  SumsInPairs pairs_;
};

class ScaledLoop {
 public:
  enum Outcome : uint8_t { kNotAdded, kAdded, kDone };

  __device__ explicit ScaledLoop(const Job& job) : job_(job), reader_(job) {}

  // It is called at the start of a tile, and after the general loop. `steps` are the whole warp's.
  __device__ __forceinline__ void Prepare(const Thresholds& thresholds, const StepSizes& steps) {
    const Tolerance& t = job_.plan.tolerance;
    const double worst = fmin(thresholds[kWorst], 1.0) * kShrink;
    slope_ = Adder::Limit(t.floor > 0 ? 0 : worst * t.slope);
    const Number base = Adder::Limit(worst * fmax(t.base, t.floor));
    fixed_base_ = t.per_step ? 0 : base, base_steps_ = t.per_step ? base : 0;
    abs_ = Adder::Limit(thresholds[kMaxAbs]),
    most_steps_ = Adder::Limit(thresholds[kMaxUlp] * kShrink);
    const double rel = thresholds[kMaxRel], sym = fmin(thresholds[kMaxSymRel], 2.0);
    rel_ = Adder::Limit(rel), sym_ = Adder::Limit(sym), rel_mask_ = rel < kInfinity ? ~0 : 0;
    clears_zeros_ = !kHasFastFp64 && rel >= 1 && sym >= 1;
    // A swallowed value has a large relative error.
    const bool may_swallow = rel * kValuePerLoss >= kShrink;
    known_step_ = may_swallow ? fmin(steps.resolved, steps.swallowing) : steps.resolved;
  }

  // Takes the whole run that is at `start` in the job, and at `offset` in the step. Whether it is
  // added depends on its values alone, so the order of the additions is fixed.
  __device__ __forceinline__ Outcome Add(Step<ScaledFormat>& step, int offset, int start,
                                         Sums& sums) {
    const OperandTypes& types = job_.plan.types;
    const int position = start + Lane() * kItems;
    const double scale =
        reader_.ScaleAt(kActualScale, position) * job_.plan.general.scalings[kActual].global_scale;
    const double zero = types.Has(kActualZero) ? reader_.ScaleAt(kActualZero, position) : 0;
    int units[kItems];
    float expected[kItems];
    Read(step, offset + Lane() * kItems, units, expected);
    if (!__all_sync(kAllLanes, adder_.Begin(scale, zero, expected))) return kNotAdded;

    const double size = std::fabs(scale);
    const Number base = fma(base_steps_, static_cast<Number>(size), fixed_base_),
                 largest = fmin(abs_, most_steps_ * static_cast<Number>(size));
    int signs = size > known_step_ ? -1 : 0, rel_signs = 0;
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      const Number r = expected[i];
      const auto [x, error] = adder_.Add(units[i], r, sums);
      signs |= Adder::Sign(fma(slope_, fabs(r), base) - error) | Adder::Sign(largest - error);
      // Both relative errors of a zero are exactly 1, and a margin would not let such ties pass.
      const Number relative = clears_zeros_ && x == 0 ? 0 : error;
      // The larger side clears the symmetric error, and so does expected if it can by itself.
      signs |=
          Adder::Sign(fma(sym_, fabs(x), -relative)) & Adder::Sign(fma(sym_, fabs(r), -relative));
      rel_signs |= Adder::Sign(fma(rel_, fabs(r), -relative));
    }
    adder_.End();
    sums[kSumTermSquared] = fma(kItems * size, size, sums[kSumTermSquared]);
    return __any_sync(kAllLanes, (signs | (rel_signs & rel_mask_)) < 0) ? kAdded : kDone;
  }

  __device__ __forceinline__ void Finish(Sums& sums) const { adder_.Finish(sums); }

 private:
  using Adder = std::conditional_t<kHasFastFp64, ScaledDoubles, ScaledFloats>;
  using Number = Adder::Number;
  static constexpr double kShrink = 1 - 0x1p-50;

  __device__ __forceinline__ void Read(Step<ScaledFormat>& step, int first, int (&units)[kItems],
                                       float (&expected)[kItems]) const {
    const OperandTypes& types = job_.plan.types;
    ReadFloats(types.of[kExpected], step.Operand(kExpected), first, expected);
    // One dot product picks a byte, and takes off the bias that made it unsigned.
    const int bias = types.of[kActual] == DType::kI8 ? 128 : 0;
    const auto bytes = reinterpret_cast<const Neighbours<Type<DType::kU8>, kItems>*>(
        step.Operand(kActual))[first / kItems];
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      const unsigned word = bytes.words[i / 4] ^ bias * 0x0101'0101U;
      units[i] = static_cast<int>(__dp4a(word, 1U << i % 4 * 8, static_cast<unsigned>(-bias)));
    }
  }

  const Job& job_;
  const GroupReader reader_;
  Adder adder_;
  Number slope_ = 0, fixed_base_ = 0, base_steps_ = 0, abs_ = 0, most_steps_ = 0, rel_ = 0,
         sym_ = 0;
  int rel_mask_ = 0;
  bool clears_zeros_ = false;
  double known_step_ = 0;  // No step up to this can change the tile's StepSizes.
};

}  // namespace tensorcmp::cuda
