// Implements the test of MindSpore Lite's benchmark tool, which averages the mismatches' errors.
#pragma once

#include "kernels/rules/tolerance.h"

namespace tensorcmp {

// Returns a tolerance within which every finite pair matches.
TENSORCMP_HD Tolerance MindsporeScreen() { return {0, 1e-8, 1e-5}; }

TENSORCMP_HD Judgement JudgeMindspore(const Values& v) {
  if (!IsFinite(v)) return {true};
  const double size = std::fabs(v.d), reference = std::fabs(v.r);
  if (size <= Allowance(MindsporeScreen(), {}, v.r)) return {};
  if (reference >= 0x1p-23) return {true, false, size / (reference + 0x1p-126)};
  return size > 1e-5 ? Judgement{true, false, size} : Judgement{};
}

}  // namespace tensorcmp
