// Implements the test of Samsung ONE's TFLite differ, in which every step is fp32.
#pragma once

#include "kernels/rules/tolerance.h"

namespace tensorcmp {

inline constexpr float kNnfwAbsolute = 0.001F;
inline constexpr float kNnfwEpsilon = 0x1p-23F;

// Returns a tolerance within which every pair is sure to match.
inline Tolerance NnfwScreen(const OperandTypes& types, float tolerance) {
  for (const Role role : {kActual, kExpected}) {
    // Rounding to fp32 can move wider values apart, so then only equal ones are sure.
    if (!FitsFloat(types.of[role]) || types.is_scaled()) return {};
  }
  return {.floor = kNnfwAbsolute, .slope = double{tolerance} * kNnfwEpsilon * (1 - 0x1p-22)};
}

TENSORCMP_HD Judgement JudgeNnfw(float tolerance, const Values& v) {
  const auto x = static_cast<float>(v.x), r = static_cast<float>(v.r);
  if (!std::isfinite(x) || !std::isfinite(r)) return {x != r && !(std::isnan(x) && std::isnan(r))};
  const float gap = std::fabs(x - r);
  const float relative = (Larger(std::fabs(x), std::fabs(r)) * kNnfwEpsilon) * tolerance;
  return {gap > kNnfwAbsolute && gap > relative};
}

}  // namespace tensorcmp
