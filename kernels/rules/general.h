// Defines how both general loops decode and judge an element of a complex, scaled or narrow pair.
#pragma once

#include "kernels/reduce/extrema.h"

namespace tensorcmp {

// These index a general pair's Element::bits, after the two values.
enum GeneralWord : uint8_t {
  kActualImaginary = 2,
  kExpectedImaginary = 3,
  kScaledDifference = 2,
  kStep = 3,
  kBoundValue = 2,  // A pair with a bound is neither complex nor scaled.
};

// Returns the distance between a scaled side's neighbouring values around `r`.
TENSORCMP_HD double StepOf(const Scaling& scaling, double scale, double r) {
  const double size = std::fabs(scale);
  if (scaling.grid.exponent_bits == 0) return size;
  const double power = UlpPower(scaling.grid, r / size);
  return size * ((power < scaling.top ? power : scaling.top) * scaling.grid.epsilon);
}

// A step resolves an expected value if a tolerance of one step would not let 0 stand for it, even
// after rounding.
inline constexpr double kResolvedSteps = 1.5;
TENSORCMP_HD bool IsResolved(double r, double step) {
  return std::fabs(r) >= kResolvedSteps * step;
}

// A step swallows a value that it does not resolve, if much of the value is indeed lost.
inline constexpr double kValuePerLoss = 3;
TENSORCMP_HD bool IsSwallowed(const Values& v, double step) {
  return !IsResolved(v.r, step) && v.r != 0 && kValuePerLoss * std::fabs(v.d) > std::fabs(v.r);
}

struct ScaledValues {
  double x, r, d, step;
};

// A side's units are its stored value less the zero point. An unscaled side has the scale 1.
TENSORCMP_HD ScaledValues Scale(const Plan& plan, const double (&units)[2],
                                const double (&scales)[2]) {
  const double x = units[kActual] * scales[kActual], r = units[kExpected] * scales[kExpected];
  // Under one scale, neighbours are exactly a step apart, however their products are rounded.
  const double d = scales[kActual] == scales[kExpected]
                       ? (units[kActual] - units[kExpected]) * scales[kActual]
                       : x - r;
  double step = 0;
  for (int side = 0; side < 2; ++side) {
    if (!plan.types.Has(ScaleOf(side))) continue;
    step = Larger(step, StepOf(plan.general.scalings[side], scales[side], r));
  }
  return {x, r, d, step};
}

// Replaces the stored values by the scaled ones, and adds their difference and the step.
TENSORCMP_HD void ApplyScales(const Plan& plan, const ByRole<const std::byte*>& data,
                              int64_t position, Element& element) {
  const General& general = plan.general;
  const auto load = [&](int role) {
    return LoadValue(general.codes[role], data[role], position >> plan.types.Shift(role));
  };
  double units[2], scales[2] = {1, 1};
  for (int side = 0; side < 2; ++side) {
    units[side] = Widen(general.codes[side].carrier, element.bits[side]);
    if (!plan.types.Has(ScaleOf(side))) continue;
    if (plan.types.Has(ZeroPointOf(side))) units[side] -= load(ZeroPointOf(side));
    scales[side] = load(ScaleOf(side)) * general.scalings[side].global_scale;
    element.bits[side] = BitCast<uint64_t>(units[side] * scales[side]);
  }
  const ScaledValues scaled = Scale(plan, units, scales);
  element.bits[kScaledDifference] = BitCast<uint64_t>(scaled.d);
  element.bits[kStep] = BitCast<uint64_t>(scaled.step);
}

// The result's first two words have the types in General::carried.
TENSORCMP_HD Element LoadGeneral(const Plan& plan, const ByRole<const std::byte*>& data,
                                 int64_t first, int64_t position) {
  Element element{first + position};
  for (int side = 0; side < 2; ++side) {
    const Code& code = plan.general.codes[side];
    element.bits[side] = LoadCarried(code, data[side], position);
    if (code.kind != Kind::kComplex) continue;
    element.bits[kActualImaginary + side] = LoadBits(code.carrier, data[side], 2 * position + 1);
  }
  if (plan.types.is_scaled()) {
    ApplyScales(plan, data, position, element);
  } else if (plan.types.Has(kBound)) {
    element.bits[kBoundValue] =
        BitCast<uint64_t>(LoadValue(plan.general.codes[kBound], data[kBound], position));
  }
  return element;
}

// Outside these sizes a part is scaled by kModulusScale before it is squared, or by its inverse.
inline constexpr double kModulusLow = 0x1p-500, kModulusHigh = 0x1p500, kModulusScale = 0x1p600;
inline constexpr double kLargest = std::numeric_limits<double>::max();

// Uses only operations that IEEE 754 defines to the bit, which hypot is not.
TENSORCMP_HD double Modulus(double real, double imaginary) {
  const double larger = Larger(std::fabs(real), std::fabs(imaginary));
  const bool is_low = larger<kModulusLow, is_high = larger> kModulusHigh;
  const double in = is_low ? kModulusScale : is_high ? 1 / kModulusScale : 1;
  const double out = is_low ? 1 / kModulusScale : is_high ? kModulusScale : 1;
  const double a = real * in, b = imaginary * in;
  return std::sqrt(a * a + b * b) * out;
}

struct GeneralValues {
  Values real, imaginary;  // The sums take these.
  Values whole;            // Rules and extrema take this: `real`, or the moduli.
  double step = 0;         // Only a scaled pair has one.
};

TENSORCMP_HD GeneralValues DecodeGeneral(const Plan& plan, const Element& element) {
  GeneralValues g;
  g.whole = g.real = Decode(plan.general.carried, element);
  if (plan.types.is_scaled()) {
    g.whole.d = g.real.d = BitCast<double>(element.bits[kScaledDifference]);
    g.step = BitCast<double>(element.bits[kStep]);
  } else if (plan.general.is_complex) {
    g.imaginary = Decode(plan.general.carried,
                         {0, {element.bits[kActualImaginary], element.bits[kExpectedImaginary]}});
    const auto size = [](double real, double imaginary) {
      const double modulus = Modulus(real, imaginary);  // It may overflow though neither part has.
      return std::isfinite(real) && std::isfinite(imaginary) && modulus > kLargest ? kLargest
                                                                                   : modulus;
    };
    g.whole = {size(g.real.x, g.imaginary.x), size(g.real.r, g.imaginary.r),
               Modulus(g.real.d, g.imaginary.d), 0, g.real.same_bits && g.imaginary.same_bits};
  } else {
    g.whole.b = g.real.b = BitCast<double>(element.bits[kBoundValue]);
  }
  return g;
}

// Works for both plain and general plans.
TENSORCMP_HD GeneralValues ValuesAt(const Plan& plan, const ByRole<const std::byte*>& data,
                                    int64_t position) {
  if (plan.is_general) return DecodeGeneral(plan, LoadGeneral(plan, data, 0, position));
  const Values v = Decode(plan.types, LoadElement(plan.types, data, 0, position));
  return {v, {}, v};
}

TENSORCMP_HD double GeneralAllowance(const Plan& plan, const GeneralValues& g) {
  Tolerance tolerance = plan.tolerance;
  if (tolerance.per_step) tolerance.floor *= g.step, tolerance.base *= g.step;
  return Allowance(tolerance, plan.ulp, g.whole.r);
}

// A kernel that never meets TOSA's tests leaves their code out of this and of GeneralFraction.
template <bool kMayBeTosa = true>
TENSORCMP_HD Judgement JudgeGeneral(const Plan& plan, const GeneralValues& g) {
  if (kMayBeTosa && plan.test == ElementTest::kTosa)
    return {JudgeTosa(plan.tosa, g.whole).mismatch};
  if (plan.test != ElementTest::kTolerance) return JudgeWithoutBound(plan, g.whole);
  if (IsFinite(g.whole)) return {std::fabs(g.whole.d) > GeneralAllowance(plan, g)};
  const bool are_equal = g.real.x == g.real.r && g.imaginary.x == g.imaginary.r;
  return {!are_equal && !(plan.equal_nan && std::isnan(g.whole.x) && std::isnan(g.whole.r))};
}

// Loads the element at `position` under any plan, and returns whether it mismatches and is not
// masked. `data` points at element `first`.
TENSORCMP_HD bool IsMismatch(const Plan& plan, const ByRole<const std::byte*>& data, int64_t first,
                             int64_t position, Element& element) {
  if (plan.is_general) {
    element = LoadGeneral(plan, data, first, position);
    const GeneralValues g = DecodeGeneral(plan, element);
    return JudgeGeneral(plan, g).mismatch && !IsMasked(plan, data, position, g.whole);
  }
  element = LoadElement(plan.types, data, first, position);
  const Values v = Decode(plan.types, element);
  return Judge(plan, v).mismatch && !IsMasked(plan, data, position, v);
}

// A scaled pair's unit in the last place is its step, so there kMaxUlp counts steps.
template <bool kMayBeTosa = true>
TENSORCMP_HD Fraction GeneralFraction(int kind, const Plan& plan, const GeneralValues& g) {
  if (kMayBeTosa && kind == kWorst && plan.test == ElementTest::kTosa) {
    return {JudgeTosa(plan.tosa, g.whole).share, 1};
  }
  if (kind == kWorst) return {std::fabs(g.whole.d), GeneralAllowance(plan, g)};
  if (kind == kMaxUlp && plan.types.is_scaled()) return {std::fabs(g.whole.d), g.step};
  return ExtremumFraction<false>(kind, plan, g.whole);
}

}  // namespace tensorcmp
