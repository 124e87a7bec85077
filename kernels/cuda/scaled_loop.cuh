// This fast loop takes the usual quantized pair: values of at most 8 bits with scales, against
// plain floats. It adds a staged run to the sums and the step sizes, and asks whether an element
// needs the general loop as well.
#pragma once

#include <cfloat>

#include "kernels/cuda/float_reader.cuh"
#include "kernels/cuda/group.cuh"
#include "kernels/cuda/scaled_sums.cuh"

namespace tensorcmp::cuda {

inline bool HasScaledLoop(const Plan& plan) {
  const OperandTypes& types = plan.types;
  const TypeInfo& actual = Info(types.of[kActual]);
  const DType expected = types.of[kExpected];
  const int shift = types.Shift(kActualScale);
  const bool has_usual_values = IsFloat(actual.type)
                                    ? actual.fraction_bits > 0 && !types.Has(kActualZero)
                                    : !types.Has(kActualZero) || types.Shift(kActualZero) == shift;
  return actual.bits <= 8 && has_usual_values &&
         (expected == DType::kF32 || expected == DType::kBf16 || expected == DType::kF16) &&
         shift >= 0 && 1 << shift >= kItems && !types.Has(kExpectedScale) &&
         plan.test == ElementTest::kTolerance && !plan.tolerance.per_ulp && !plan.is_masked;
}

// A lane calls it for its finite elements in rising order.
__device__ __forceinline__ void NoteStep(const Values& v, double step, int64_t index,
                                         StepSizes& steps) {
  if (IsResolved(v.r, step)) steps.resolved = Larger(steps.resolved, step);
  if (step > steps.swallowing && IsSwallowed(v, step))
    steps.swallowing = step, steps.swallowed_index = index;
}

// Holds the value of each code of actual's type, in shared memory.
struct UnitTable {
  // The whole warp calls it.
  __device__ __forceinline__ void Prepare(const Code& code) {
#pragma unroll 1
    for (unsigned bits = Lane(); bits < 1U << code.bits; bits += kWarp) {
      units[bits] = static_cast<float>(
          Widen(code.carrier, IsPlain(code.type) ? bits : NarrowToCarrier(code, bits)));
    }
    __syncwarp();
  }

  // `first` is a multiple of kItems.
  __device__ __forceinline__ void Read(const Code& code, const std::byte* operand, int first,
                                       float (&out)[kItems]) const {
    if (code.bits == 8) return Read<8>(operand, first, out);
    Read<4>(operand, first, out);
  }

  template <int kBits>
  __device__ __forceinline__ void Read(const std::byte* operand, int first,
                                       float (&out)[kItems]) const {
    const auto loaded = reinterpret_cast<const Neighbours<Type<DType::kU8>, kItems * kBits / 8>*>(
        operand)[first / kItems];
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      out[i] = units[loaded.words[i * kBits / 32] >> i * kBits % 32 & ((1U << kBits) - 1)];
    }
  }

  float units[256];
};

class ScaledLoop {
 public:
  enum Outcome : uint8_t { kNotAdded, kAdded, kDone };

  __device__ ScaledLoop(const Job& job, const UnitTable& table)
      : job_(job), table_(table), reader_(job) {
    const Scaling& scaling = job.plan.general.scalings[kActual];
    const auto bits = [](double power) { return __float_as_int(static_cast<float>(power)); };
    least_gap_ = bits(scaling.grid.floor * scaling.grid.epsilon);
    most_gap_ = bits(scaling.top * scaling.grid.epsilon), epsilon_ = bits(scaling.grid.epsilon);
  }

  // It is called at the start of a tile, and after the general loop.
  __device__ __forceinline__ void Prepare(const Thresholds& thresholds) {
    const Tolerance& t = job_.plan.tolerance;
    const double worst = fmin(thresholds[kWorst], 1.0) * kShrink;
    slope_ = ScaledSums::Limit(t.floor > 0 ? 0 : worst * t.slope);
    const Number base = ScaledSums::Limit(worst * fmax(t.base, t.floor));
    fixed_base_ = t.per_step ? 0 : base, base_steps_ = t.per_step ? base : 0;
    abs_ = ScaledSums::Limit(thresholds[kMaxAbs]);
    most_steps_ = ScaledSums::Limit(thresholds[kMaxUlp] * kShrink);
    const double rel = thresholds[kMaxRel], sym = fmin(thresholds[kMaxSymRel], 2.0);
    rel_ = ScaledSums::Limit(rel), sym_ = ScaledSums::Limit(sym);
    rel_mask_ = rel < kInfinity ? ~0 : 0;
    clears_zeros_ = !kHasFastFp64 && rel >= 1 && sym >= 1;
  }

  // Takes the whole run that is at `start` in the job, and at `offset` in the step. Whether it is
  // added depends on its values alone, so the order of the additions is fixed.
  __device__ __forceinline__ Outcome Add(Step<ScaledFormat>& step, int offset, int start,
                                         Sums& sums, StepSizes& steps) {
    const Plan& plan = job_.plan;
    Items items{start + Lane() * kItems};
    items.scale =
        reader_.ScaleAt(kActualScale, items.position) * plan.general.scalings[kActual].global_scale;
    items.zero = plan.types.Has(kActualZero) ? reader_.ScaleAt(kActualZero, items.position) : 0;
    const int at = offset + Lane() * kItems;
    table_.Read(plan.general.codes[kActual], step.Operand(kActual), at, items.units);
    ReadFloats(plan.types.of[kExpected], step.Operand(kExpected), at, items.expected);
    const bool has_floats = plan.general.codes[kActual].kind == Kind::kFloat;
    bool fits = sums_.Begin(items.scale, items.zero, items.expected);
    if (has_floats) {
#pragma unroll
      for (const float unit : items.units) fits &= fabsf(unit) <= FLT_MAX;
    }
    if (!__all_sync(kAllLanes, fits)) return kNotAdded;

    const Flags flags = has_floats ? AddItems<true>(items, sums) : AddItems<false>(items, sums);
    if (__any_sync(kAllLanes, flags.may_raise_step)) {
      if (flags.may_raise_step) NoteSteps(items, steps);
      resolved_ = WarpLargest(steps.resolved);
    }
    return __any_sync(kAllLanes, flags.is_unclear) ? kAdded : kDone;
  }

  __device__ __forceinline__ void Finish(Sums& sums) const { sums_.Finish(sums); }

 private:
  using Number = ScaledSums::Number;
  static constexpr double kShrink = 1 - 0x1p-50;

  // These are a lane's neighbouring elements.
  struct Items {
    int position;
    double scale, zero;
    float units[kItems], expected[kItems];
  };

  struct Flags {
    bool is_unclear, may_raise_step;
  };

  // Returns StepOf over the scale's size, which comes rounded up. The difference of two floats'
  // bits has their quotient's exponent.
  __device__ __forceinline__ float GapAt(float r, float size) const {
    const int quotient = __float_as_int(fabsf(r)) - __float_as_int(size);
    const int gap = min(quotient, most_gap_ - epsilon_) + epsilon_;
    return PowerOf(__int_as_float(max(gap, least_gap_)));
  }

  template <bool kHasFloats>
  __device__ __forceinline__ Flags AddItems(const Items& items, Sums& sums) {
    const auto sign = ScaledSums::Sign;
    const double size = std::fabs(items.scale);
    const Number size_below = ScaledSums::Below(size);
    const float size_above = __double2float_ru(size);
    ProductSum squared_gaps;
    float largest_gap = kHasFloats ? 0 : 1;
    int signs = 0, rel_signs = 0;
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      const Number r = fabsf(items.expected[i]);
      Number step = size_below;
      if constexpr (kHasFloats) {
        const float gap = GapAt(items.expected[i], size_above);
        squared_gaps.Add(gap, gap), largest_gap = fmaxf(largest_gap, gap), step *= gap;
      }
      const auto [x, error] = sums_.Add(items.units[i], items.expected[i], sums);
      signs |= sign(fma(slope_, r, fma(base_steps_, step, fixed_base_)) - error) |
               sign(fmin(abs_, most_steps_ * step) - error);
      // Both relative errors of a zero are exactly 1, and a margin would not let such ties pass.
      const Number relative = clears_zeros_ && x == 0 ? 0 : error;
      // The larger side clears the symmetric error, and so does expected if it can by itself.
      signs |= sign(fma(sym_, fabs(x), -relative)) & sign(fma(sym_, r, -relative));
      rel_signs |= sign(fma(rel_, r, -relative));
    }
    sums_.End();
    const double squares = kHasFloats ? squared_gaps.Take() : kItems;
    sums[kSumTermSquared] = fma(squares * size, size, sums[kSumTermSquared]);
    // A step that swallows a value matters only if it is above all those that resolve theirs.
    return {(signs | (rel_signs & rel_mask_)) < 0, size * largest_gap > resolved_};
  }

  __device__ __forceinline__ void NoteSteps(Items items, StepSizes& steps) const {
    const double size = std::fabs(items.scale);
    const float size_above = __double2float_ru(size);
#pragma unroll 1
    for (int i = 0; i < kItems; ++i) {
      const double x = (items.units[0] - items.zero) * items.scale, r = items.expected[0];
      NoteStep({x, r, x - r}, size * GapAt(items.expected[0], size_above),
               job_.first + items.position + i, steps);
      // A variable index would take the items out of their registers.
#pragma unroll
      for (int j = 1; j < kItems; ++j)
        items.units[j - 1] = items.units[j], items.expected[j - 1] = items.expected[j];
    }
  }

  const Job& job_;
  const UnitTable& table_;
  const GroupReader reader_;
  ScaledSums sums_;
  int least_gap_, most_gap_, epsilon_;  // These are the bits of floats, all 1 for integers.
  Number slope_ = 0, fixed_base_ = 0, base_steps_ = 0, abs_ = 0, most_steps_ = 0, rel_ = 0,
         sym_ = 0;
  int rel_mask_ = 0;
  bool clears_zeros_ = false;
  double resolved_ = 0;  // The warp has met a step of this size that resolves its element.
};

}  // namespace tensorcmp::cuda
