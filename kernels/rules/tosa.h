// Implements TOSA's tests of single elements. Its dot-product test is in dot_product.h.
#pragma once

#include "kernels/element/decode.h"
#include "kernels/element/ulp.h"
#include "kernels/rules/judgement.h"

namespace tensorcmp {

// Describes the type of the result under test.
struct TosaFormat {
  UlpScale ulp;  // Its floor is the smallest normal number.
  double highest = 0, lowest = 0;
  bool may_flush = false;         // Zero may stand for a subnormal number.
  bool needs_nan = false;         // A NaN reference needs a NaN result.
  bool overflows_to_nan = false;  // NaN stands for the infinities that the type lacks.
  bool saturates = false;         // Its largest values stand for them.
};

// An allowance has one size toward zero, and another away from it.
struct TwoSided {
  double inward = 0, outward = 0;
};

struct TosaUlps {
  TwoSided count, least;  // The allowance is max(count * ulp(r), least).
};

struct TosaAbsError {
  double unit = 0, base_bound = 0, lower_bound = 0, least = 0;
  bool bound_is_magnitude = false;
};

struct TosaProduct {
  int64_t roundings = 1;
  // All roundings but the last can make a partial product larger or smaller by these factors.
  double growth = 1, shrinkage = 1;
};

enum class TosaTest : uint8_t {
  kUlps,
  kWidened,  // The allowance is `ulps.least`, and a rounding of the farthest result within that.
  kAbsError,
  kProduct,
  kBoundedProduct,  // The bound is the largest partial product that any order can reach.
  kPrecomputed,     // The bound is the allowance.
  kFromBlock,       // The bound is the scale of the element's block.
  kSpecialValues,
  kBetween,  // The reference and the bound are the lowest and the highest result allowed.
};

struct Tosa {
  TosaTest test = TosaTest::kUlps;
  TosaFormat format;
  TosaUlps ulps;
  TosaAbsError abs_error;
  TosaProduct product;
};

struct TosaJudgement {
  bool mismatch = false;
  // This is the part of its allowance that a finite pair takes up. Only a mismatch's is above 1.
  double share = 0;
};

// An element may also pass or fail for another reason than its distance, as a flushed one does.
TENSORCMP_HD TosaJudgement Judged(bool passes, Fraction distance = {}) {
  const double share = Quotient(distance);
  if (passes) return {false, share <= 1 ? share : 0};
  return {true, share > 1 ? share : kInfinity};
}

TENSORCMP_HD bool IsInInterval(const TosaFormat& format, const Values& v, TwoSided allowance) {
  if (std::isnan(v.r)) return !format.needs_nan || std::isnan(v.x);
  const bool is_valid = allowance.inward >= 0 && allowance.outward >= 0;  // NaN is not.
  if (!is_valid) return false;
  if (allowance.inward == kInfinity && allowance.outward == kInfinity) return true;

  const double x = v.r < 0 ? -v.x : v.x, largest = v.r < 0 ? -format.lowest : format.highest;
  double low = std::fabs(v.r) - allowance.inward, high = std::fabs(v.r) + allowance.outward;
  if (high > largest) high = kInfinity;
  if (low > largest) low = format.saturates ? largest : kInfinity;
  if (low < -largest) low = -kInfinity;
  if (x == 0 && format.may_flush) return low < format.ulp.floor;
  if (std::isnan(x)) return format.overflows_to_nan && high == kInfinity;
  return low <= x && x <= high;
}

TENSORCMP_HD TosaJudgement JudgeInterval(const TosaFormat& format, const Values& v,
                                         TwoSided allowance) {
  const bool is_outward = (v.d < 0) == (v.r < 0);
  return Judged(IsInInterval(format, v, allowance),
                {std::fabs(v.d), is_outward ? allowance.outward : allowance.inward});
}

TENSORCMP_HD TwoSided UlpAllowance(const Tosa& rule, const Values& v) {
  const double ulp = v.r != 0 && std::isfinite(v.r) ? Ulp(rule.format.ulp, v.r) : 0;
  return {Larger(rule.ulps.count.inward * ulp, rule.ulps.least.inward),
          Larger(rule.ulps.count.outward * ulp, rule.ulps.least.outward)};
}

// Returns `value` unless `least` is above it, so that a NaN value stays.
TENSORCMP_HD double RaisedTo(double value, double least) { return value < least ? least : value; }

TENSORCMP_HD double AbsErrorAllowance(const Tosa& rule, const Values& v) {
  const TosaAbsError& a = rule.abs_error;
  const double magnitude = std::fabs(a.bound_is_magnitude ? v.b : v.r);
  const double factor = a.bound_is_magnitude ? a.base_bound : v.b + a.base_bound;
  if (magnitude == 0 && !std::isfinite(factor)) return a.least;
  double size = RaisedTo(magnitude, rule.format.ulp.floor);
  if (a.lower_bound > 0) size = RaisedTo(a.lower_bound / factor, size);
  return RaisedTo(a.unit * size * factor, a.least);
}

TENSORCMP_HD double FromBlockAllowance(const TosaFormat& format, const Values& v) {
  if (std::fabs(v.r) < 0x1p-1022 || !std::isfinite(v.r) || std::isnan(v.b)) return 0;
  const double unscaled = v.r / v.b;
  return RaisedTo(Ulp(format.ulp, std::isfinite(unscaled) ? unscaled : 1) * v.b, format.ulp.floor);
}

// Multiplies by squaring, since pow is not the same to the bit on both backends.
TENSORCMP_HD double Power(double base, int64_t exponent) {
  double power = 1;
  for (; exponent > 0; exponent >>= 1, base *= base) power *= (exponent & 1) != 0 ? base : 1;
  return power;
}

// Returns the relative error of a product whose roundings each have the given one.
TENSORCMP_HD double ProductError(const TosaProduct& product, double each) {
  return Power(1 + each, product.roundings) - 1;
}

// A partial product may be subnormal, and so rounded more coarsely. It may also overflow, and the
// infinity then becomes NaN if it meets one that has underflowed.
TENSORCMP_HD TosaJudgement JudgeBoundedProduct(const Tosa& rule, const Values& v) {
  const TosaFormat& format = rule.format;
  if (std::isnan(v.r)) return Judged(!std::isnan(v.b) || std::isnan(v.x));
  if (!(v.b >= 1)) return Judged(false);

  const double size = std::fabs(v.r), rounding = format.ulp.epsilon / 2;
  const double smallest = v.b < kInfinity ? size / v.b * rule.product.shrinkage : 0;
  const double vanishing = format.ulp.floor * rounding;
  if (v.b * rule.product.growth > format.highest) {
    if (std::isinf(v.x)) return Judged((v.x < 0) == (v.r < 0));
    if (std::isnan(v.x) && smallest <= vanishing) return Judged(true);
  }
  if (size == kInfinity && v.b < kInfinity) return Judged(false);
  if (v.x == 0 && smallest <= vanishing) return Judged(true);
  const double each = smallest <= 2 * vanishing ? 0.5 : Larger(vanishing / smallest, rounding);
  const double allowance = size == 0 ? 0 : size * ProductError(rule.product, each);
  return JudgeInterval(format, v, {allowance, allowance});
}

TENSORCMP_HD bool HasSameClass(const Values& v) {
  if (v.x == 0 && v.r == 0) return true;
  if (std::isnan(v.x)) return std::isnan(v.r) || std::isnan(v.b);
  return !std::isnan(v.r) && std::isfinite(v.x) == std::isfinite(v.r) &&
         std::signbit(v.x) == std::signbit(v.r);
}

TENSORCMP_HD TosaJudgement JudgeTosa(const Tosa& rule, const Values& v) {
  double allowance = v.b;
  switch (rule.test) {
    case TosaTest::kUlps:
      return JudgeInterval(rule.format, v, UlpAllowance(rule, v));
    case TosaTest::kBoundedProduct:
      return JudgeBoundedProduct(rule, v);
    case TosaTest::kSpecialValues:
      return Judged(HasSameClass(v));
    case TosaTest::kBetween:
      return Judged(v.r <= v.x && v.x <= v.b, {std::fabs(v.d + v.x - v.b), v.b - v.r});
    case TosaTest::kWidened:
      allowance = rule.ulps.least.outward;
      allowance +=
          rule.format.ulp.epsilon * RaisedTo(std::fabs(v.r) + allowance, rule.format.ulp.floor);
      break;
    case TosaTest::kAbsError:
      allowance = AbsErrorAllowance(rule, v);
      break;
    case TosaTest::kProduct:
      allowance = RaisedTo(std::fabs(v.r), rule.format.ulp.floor) *
                  ProductError(rule.product, rule.format.ulp.epsilon / 2);
      break;
    case TosaTest::kFromBlock:
      allowance = FromBlockAllowance(rule.format, v);
      break;
    case TosaTest::kPrecomputed:
      break;
  }
  return JudgeInterval(rule.format, v, {allowance, allowance});
}

}  // namespace tensorcmp
