// This reduction measures expected by itself, with and without the values that may be fills.
#pragma once

#include "kernels/reduce/reduction.h"
#include "kernels/rules/general.h"

namespace tensorcmp {

// Attention masks fill scores with -1e4 and below.
inline constexpr double kHighestFill = -0x1p13;

// Values whose squares could leave fp64's range are summed apart, in units of kRangeStep or of its
// inverse.
struct Squares {
  static constexpr double kLow = 0x1p-450, kHigh = 0x1p450;

  double small = 0, usual = 0, large = 0;
  int64_t count = 0;

  TENSORCMP_HD void Add(double value) {
    const bool is_small = std::fabs(value)<kLow, is_large = std::fabs(value)> kHigh;
    const double scaled = value * (is_small ? kRangeStep : is_large ? 1 / kRangeStep : 1);
    const double square = scaled * scaled;
    small += is_small ? square : 0, large += is_large ? square : 0;
    usual += is_small || is_large ? 0 : square;
    ++count;
  }
  TENSORCMP_HD Squares operator+(const Squares& other) const {
    return {small + other.small, usual + other.usual, large + other.large, count + other.count};
  }
};

// Its plan has expected on both sides.
struct ExpectedSums {
  struct Params {};

  Squares low, rest;  // These cover the finite, unmasked values up to kHighestFill, and above it.

  TENSORCMP_HD void Add(const Plan& plan, const Params& /*params*/, const Item& item) {
    const Values v = ValuesAt(plan, item.data, item.position).whole;
    if (IsFinite(v) && !IsMasked(plan, item.data, item.position, v)) AddFinite(v.r);
  }

  TENSORCMP_HD void AddFinite(double r) {
    const bool is_low = r <= kHighestFill;
    Squares own = is_low ? low : rest;
    own.Add(r);
    low = is_low ? own : low, rest = is_low ? rest : own;
  }
};

TENSORCMP_HD ExpectedSums Merge(const ExpectedSums& a, const ExpectedSums& b) {
  return {a.low + b.low, a.rest + b.rest};
}

}  // namespace tensorcmp
