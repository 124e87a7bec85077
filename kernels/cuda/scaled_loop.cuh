// This fast loop takes the usual quantized pair: 8-bit integers with scales, against plain floats.
// It adds a staged run to the sums, and asks whether an element needs the general loop as well.
#pragma once

#include <cfloat>

#include "kernels/cuda/float_reader.cuh"
#include "kernels/cuda/group.cuh"

namespace tensorcmp::cuda {

// It has room for the widest expected type.
struct ScaledFormat {
  static constexpr bool kHasBound = false;
  static constexpr int kActualBytes = 1, kExpectedBytes = 4;
};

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

class ScaledLoop {
 public:
  enum Outcome : uint8_t { kNotAdded, kAdded, kDone };

  __device__ explicit ScaledLoop(const Job& job) : job_(job), reader_(job) {}

  // It is called at the start of a tile, and after the general loop. `steps` are the whole warp's.
  __device__ __forceinline__ void Prepare(const Thresholds& thresholds, const StepSizes& steps) {
    const Tolerance& t = job_.plan.tolerance;
    const double worst = fmin(thresholds[kWorst], 1.0) * kShrink;
    slope_ = t.floor > 0 ? 0 : worst * t.slope;
    const double base = worst * fmax(t.base, t.floor);
    fixed_base_ = t.per_step ? 0 : base, base_steps_ = t.per_step ? base : 0;
    abs_ = thresholds[kMaxAbs], most_steps_ = thresholds[kMaxUlp] * kShrink;
    rel_ = thresholds[kMaxRel], sym_ = fmin(thresholds[kMaxSymRel], 2.0);
    // A swallowed value has a large relative error.
    const bool may_swallow = rel_ * kValuePerLoss >= kShrink;
    known_step_ = may_swallow ? fmin(steps.resolved, steps.swallowing) : steps.resolved;
  }

  // Takes the whole run that is at `start` in the job, and at `offset` in the step. Whether it is
  // added depends on its values alone, so the order of the additions is fixed.
  __device__ __forceinline__ Outcome Add(Step<ScaledFormat>& step, int offset, int start,
                                         Sums& sums) const {
    const OperandTypes& types = job_.plan.types;
    const int position = start + Lane() * kItems;
    const double scale =
        reader_.ScaleAt(kActualScale, position) * job_.plan.general.scalings[kActual].global_scale;
    const double zero = types.Has(kActualZero) ? reader_.ScaleAt(kActualZero, position) : 0;
    int units[kItems];
    float expected[kItems];
    Read(step, offset + Lane() * kItems, units, expected);
    float sizes = 0;
#pragma unroll
    for (const float r : expected) sizes += fabsf(r);
    // Within these limits, no square leaves the range of doubles.
    const double size = std::fabs(scale);
    const bool is_moderate =
        size >= 0x1p-60 && size <= 0x1p60 && sizes <= FLT_MAX &&
        (zero == 0 || (std::fabs(zero) >= 0x1p-60 && std::fabs(zero) <= 0x1p20));
    if (!__all_sync(kAllLanes, is_moderate)) return kNotAdded;

    const double base = fma(base_steps_, size, fixed_base_),
                 largest = fmin(abs_, most_steps_ * size);
    int signs = size > known_step_ ? -1 : 0, rel_signs = 0;
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      const double x = (units[i] - zero) * scale, r = expected[i], d = x - r, error = std::fabs(d);
      sums[kSumAbsD] += error;
      AddSignedSums({x, r, d}, sums);
      signs |= UpperHalf(fma(slope_, std::fabs(r), base) - error) | UpperHalf(largest - error);
      // The larger side clears the symmetric error, and so does expected if it can by itself.
      signs |=
          UpperHalf(fma(sym_, std::fabs(x), -error)) & UpperHalf(fma(sym_, std::fabs(r), -error));
      rel_signs |= UpperHalf(fma(rel_, std::fabs(r), -error));
    }
    sums[kSumTermSquared] = fma(kItems * size, size, sums[kSumTermSquared]);
    return __any_sync(kAllLanes, (signs | (rel_ < kInfinity ? rel_signs : 0)) < 0) ? kAdded : kDone;
  }

 private:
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
  double slope_ = 0, fixed_base_ = 0, base_steps_ = 0, abs_ = 0, most_steps_ = 0, rel_ = 0,
         sym_ = 0;
  double known_step_ = 0;  // No step up to this can change the tile's StepSizes.
};

}  // namespace tensorcmp::cuda
