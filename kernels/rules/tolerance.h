// Implements the rules that compare abs(d) with an allowance: close, either, ulp, exact and none.
#pragma once

#include "kernels/element/decode.h"
#include "kernels/element/ulp.h"
#include "kernels/rules/judgement.h"

namespace tensorcmp {

// allowance = max(floor, base + slope * (per_ulp ? ulp(r) : abs(r)))
struct Tolerance {
  double floor = 0;
  double base = 0;
  double slope = 0;
  bool per_ulp = false;
  bool per_step = false;  // If so, the pair is scaled, and `floor` and `base` are in steps.
};

TENSORCMP_HD double Allowance(const Tolerance& t, const UlpScale& ulp, double r) {
  const double spacing = Ulp(ulp, r);  // Inside the ?: below, nvcc would branch per element.
  return Larger(t.base + t.slope * std::fabs(t.per_ulp ? spacing : r), t.floor);
}

TENSORCMP_HD Judgement JudgeTolerance(const Tolerance& t, const UlpScale& ulp, bool equal_nan,
                                      const Values& v) {
  if (IsFinite(v)) return {std::fabs(v.d) > Allowance(t, ulp, v.r)};
  return {v.x != v.r && !(equal_nan && std::isnan(v.x) && std::isnan(v.r))};
}

}  // namespace tensorcmp
