// The five extrema, and the thresholds that let a loop skip elements which cannot raise them.
#pragma once

#include "kernels/rules/plan.h"

namespace tensorcmp {

enum ExtremumKind : uint8_t { kMaxAbs, kMaxRel, kMaxSymRel, kMaxUlp, kWorst, kExtremumCount };

struct Extremum {
  double value = -1;  // Negative until a finite pair is seen.
  Element element;
};

// For each extremum, a value that an element must exceed to matter. Infinity turns one off.
using Thresholds = std::array<double, kExtremumCount>;

// The threshold that an element further on sets. A tie with it must still get through, since the
// lowest index wins.
TENSORCMP_HD double JustBelow(double value) {
  return value > 0 ? BitCast<double>(BitCast<uint64_t>(value) - 1) : 0;
}

// What a finite pair offers to one extremum.
template <bool kHasBound>
TENSORCMP_HD Fraction ExtremumFraction(int kind, const Plan& plan, const Values& v) {
  const double size = std::fabs(v.d);
  switch (kind) {
    case kMaxAbs:
      return {size, 1};
    case kMaxRel:
      return {size, std::fabs(v.r)};
    case kMaxSymRel:
      return {size, std::fabs(std::fabs(v.x) > std::fabs(v.r) ? v.x : v.r)};
    case kMaxUlp:
      return {size, Ulp(plan.ulp, v.r)};
    default:
      if constexpr (kHasBound) {
        return DotProductWorst(plan.dot_product, JudgeDotProduct(plan.dot_product, v));
      } else {
        return {size, Allowance(plan.tolerance, plan.ulp, v.r)};
      }
  }
}

// The filter asks for the sign of fma(threshold, denominator, -numerator), which is exact. A
// quotient that rounds down to the threshold still passes it, and narrow types repeat such a
// quotient often. Adding TieMargin(threshold) * denominator in a second fma drops those ties. That
// step is exact only while the first result cannot underflow, so never use it on f64 operands.
TENSORCMP_HD double TieMargin(double threshold) {
  return BitCast<double>(BitCast<uint64_t>(threshold) & kExponentBits) * 0x1p-53;
}

// Two floats of at most 16 bits have few quotients below this, at least 2^-21 of their size apart.
// So if a threshold is one of them, an f32 screen may round it up, and then lets no tie through.
inline constexpr double kSparseQuotients = 0.125;
constexpr bool HasSparseQuotients(DType actual, DType expected) {
  return IsFloat(actual) && IsFloat(expected) && Info(actual).bits <= 16 &&
         Info(expected).bits <= 16;
}

// Whether an extremum's quotient is ever rounded, and so can tie in that way.
constexpr bool IsRounded(int kind) { return kind != kMaxAbs && kind != kMaxUlp; }

}  // namespace tensorcmp
