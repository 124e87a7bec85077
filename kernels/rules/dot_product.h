// Implements TOSA's dot-product test, extended to accumulators wider than the output.
#pragma once

#include "kernels/element/decode.h"
#include "kernels/element/ulp.h"
#include "kernels/rules/judgement.h"

namespace tensorcmp {

struct DotProduct {
  double limit = 1;       // This is A, the largest abs(e) that passes.
  double unit_scale = 1;  // unit = max(b * unit_scale, unit_floor)
  double unit_floor = 1;
  double growth = 1;         // An element is unchecked if b * growth rounds to infinity.
  double checked_below = 0;  // Every positive bound below this one is checked.
  float accumulator_overflow = 0;
  float actual_overflow = 0;
  float actual_finite_below = 0;
  UlpScale actual_ulp;
  bool wider_accumulator = false;
  bool edition_1_0 = false;
  bool is_tosa = false;  // A data set is named, so our own safeguards are off.
};

// Returns the lowest fp32 magnitude that rounds to infinity in `type`, or NaN if none does.
inline float OverflowThreshold(DType type) {
  const TypeInfo& info = Info(type);
  if (!info.has_infinity()) return std::numeric_limits<float>::quiet_NaN();
  if (type == DType::kF32) return std::numeric_limits<float>::infinity();
  return static_cast<float>(
      std::ldexp(2 - std::ldexp(1, -1 - info.fraction_bits), 1 - info.min_exponent));
}

// f8e4m3fn has no infinity, and fp32 magnitudes from this one on round to NaN in it.
inline constexpr float kE4m3Nan = 464 + 0x1p-15F;

inline DotProduct MakeDotProduct(DType actual, DType accumulator, double limit, bool edition_1_0) {
  const TypeInfo& info = Info(accumulator);
  const double unit_scale = std::ldexp(1, -1 - info.fraction_bits);
  const double growth = edition_1_0 ? 1 + limit * unit_scale : 1;
  return {.limit = limit,
          .unit_scale = unit_scale,
          .unit_floor = std::ldexp(1, info.min_exponent),
          .growth = growth,
          .checked_below = std::fmin(OverflowThreshold(accumulator), 0x1p127) / (2 * growth),
          .accumulator_overflow = OverflowThreshold(accumulator),
          .actual_overflow = OverflowThreshold(actual),
          .actual_finite_below = Info(actual).has_infinity() ? OverflowThreshold(actual) : kE4m3Nan,
          .actual_ulp = UlpScaleOf(actual),
          .wider_accumulator = info.fraction_bits > Info(actual).fraction_bits,
          .edition_1_0 = edition_1_0};
}

// Returns whether a finite pair's e is just its difference over its unit.
TENSORCMP_HD bool HasUsualBound(const DotProduct& rule, const Values& v) {
  const bool all_zero =
      (BitCast<uint64_t>(v.x) | BitCast<uint64_t>(v.r) | BitCast<uint64_t>(v.b)) << 1 == 0;
  return (v.b > 0 && v.b < rule.checked_below) || all_zero;
}

TENSORCMP_HD double DotProductUnit(const DotProduct& rule, double bound) {
  const double scaled = bound * rule.unit_scale;
  return scaled < rule.unit_floor ? rule.unit_floor : scaled;  // Keeps a NaN.
}

// Returns d, moved toward zero by what rounding the accumulator to actual's type may have added.
TENSORCMP_HD double DiscountOutputRounding(const DotProduct& rule, const Values& v) {
  const double excess = std::fabs(v.d) - Ulp(rule.actual_ulp, v.x) / 2;
  return std::copysign(excess < 0 ? 0 : excess, v.d);
}

// Returns whether `value` stays finite when it is rounded to actual's type.
TENSORCMP_HD bool RoundsToFinite(const DotProduct& rule, double value) {
  return std::fabs(static_cast<float>(value)) < rule.actual_finite_below;
}

TENSORCMP_HD Judgement JudgeDotProduct(const DotProduct& rule, const Values& v) {
  if (rule.edition_1_0 && std::isnan(v.r)) return {!std::isnan(v.x)};
  if ((rule.edition_1_0 && std::isnan(v.b)) ||
      std::fabs(static_cast<float>(v.b * rule.growth)) >= rule.accumulator_overflow) {
    return {!rule.is_tosa && !std::isfinite(v.x) && RoundsToFinite(rule, v.r), true};
  }
  if (v.b == 0) return {v.x != 0 || v.r != 0};

  const double unit = DotProductUnit(rule, v.b);
  if (rule.wider_accumulator && std::isinf(v.x)) {
    const double toward_x = (v.x > 0 ? v.r : -v.r) + rule.limit * unit;
    return {!(static_cast<float>(toward_x) >= rule.actual_overflow)};
  }
  const double e = (rule.wider_accumulator ? DiscountOutputRounding(rule, v) : v.d) / unit;
  return {!(std::fabs(e) <= rule.limit), false, e};
}

// Returns how near a finite pair is to failing, or how far past the limit it is.
TENSORCMP_HD Fraction DotProductWorst(const DotProduct& rule, const Judgement& judgement) {
  const double size = std::fabs(judgement.term);
  return {!judgement.mismatch || size > rule.limit ? size : kInfinity, rule.limit};
}

}  // namespace tensorcmp
