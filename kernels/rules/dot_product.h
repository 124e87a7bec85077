// TOSA's dot-product test, extended to accumulators wider than the output.
#pragma once

#include "kernels/decode.h"
#include "kernels/rules/judgement.h"
#include "kernels/ulp.h"

namespace tensorcmp {

struct DotProduct {
  double limit = 1;       // A
  double unit_scale = 1;  // unit = max(b * unit_scale, unit_floor)
  double unit_floor = 1;
  double growth = 1;  // An element is unchecked if b * growth rounds to infinity.
  float accumulator_overflow = 0;
  float actual_overflow = 0;
  UlpScale actual_ulp;
  bool wider_accumulator = false;
  bool edition_1_0 = false;
};

// The lowest fp32 magnitude that rounds to infinity in `type`, or NaN if none does.
inline float OverflowThreshold(DType type) {
  const TypeInfo& info = Info(type);
  if (!info.has_infinity) return std::numeric_limits<float>::quiet_NaN();
  if (type == DType::kF32) return std::numeric_limits<float>::infinity();
  return static_cast<float>(
      std::ldexp(2 - std::ldexp(1, -1 - info.fraction_bits), 1 - info.min_exponent));
}

inline DotProduct MakeDotProduct(DType actual, DType accumulator, int64_t ks, bool edition_1_0) {
  const TypeInfo& info = Info(accumulator);
  const double limit = static_cast<double>(ks) * (edition_1_0 ? 2 : 1);
  const double unit_scale = std::ldexp(1, -1 - info.fraction_bits);
  return {.limit = limit,
          .unit_scale = unit_scale,
          .unit_floor = std::ldexp(1, info.min_exponent),
          .growth = edition_1_0 ? 1 + limit * unit_scale : 1,
          .accumulator_overflow = OverflowThreshold(accumulator),
          .actual_overflow = OverflowThreshold(actual),
          .actual_ulp = UlpScaleOf(actual),
          .wider_accumulator = info.fraction_bits > Info(actual).fraction_bits,
          .edition_1_0 = edition_1_0};
}

// Every positive bound below this one is checked.
inline double SurelyCheckedBelow(const DotProduct& rule) {
  return std::fmin(rule.accumulator_overflow, 0x1p127) / (2 * rule.growth);
}

TENSORCMP_HD Judgement JudgeDotProduct(const DotProduct& rule, const Values& v) {
  if (rule.edition_1_0 && std::isnan(v.r)) return {!std::isnan(v.x)};
  if (rule.edition_1_0 && std::isnan(v.b)) return {false, true};
  if (std::fabs(static_cast<float>(v.b * rule.growth)) >= rule.accumulator_overflow) {
    return {false, true};
  }
  if (v.b == 0) return {v.x != 0 || v.r != 0};

  const double scaled = v.b * rule.unit_scale;
  const double unit = scaled < rule.unit_floor ? rule.unit_floor : scaled;  // Keeps a NaN.
  double d = v.d;
  if (rule.wider_accumulator) {
    if (std::isinf(v.x)) {
      const double toward_x = (v.x > 0 ? v.r : -v.r) + rule.limit * unit;
      return {!(static_cast<float>(toward_x) >= rule.actual_overflow)};
    }
    const double excess = std::fabs(d) - Ulp(rule.actual_ulp, v.x) / 2;
    d = std::copysign(excess < 0 ? 0 : excess, d);
  }
  const double e = d / unit;
  return {!(std::fabs(e) <= rule.limit), false, e};
}

// How near a finite pair is to failing, or how far past.
TENSORCMP_HD Fraction DotProductWorst(const DotProduct& rule, const Judgement& judgement) {
  const double size = std::fabs(judgement.term);
  return {!judgement.mismatch || size > rule.limit ? size : kInfinity, rule.limit};
}

}  // namespace tensorcmp
