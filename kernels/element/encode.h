// Rounds a value to the bits of a float type, on host and device.
#pragma once

#include <algorithm>

#include "kernels/element/dtype.h"

namespace tensorcmp {

// Rounds to a type with no sign, no zero and no fraction. Ties go up, as in ml_dtypes.
TENSORCMP_HD uint64_t RoundToPower(const TypeInfo& info, double value) {
  const uint64_t nan = (uint64_t{1} << info.code_bits) - 1;
  if (!(value > 0) || std::isinf(value)) return nan;
  const int exponent = std::ilogb(value) + (std::scalbn(value, -std::ilogb(value)) >= 1.5);
  return std::min<uint64_t>(nan, std::max(exponent - info.min_exponent, 0));
}

// Returns the bits of a float type's nearest value, ties to even. A value that is too large becomes
// infinity, or NaN in a type that has none, or the largest value in a type that has neither.
TENSORCMP_HD uint64_t RoundToFloat(const TypeInfo& info, double value) {
  const int p = info.fraction_bits;
  if (p == 0) return RoundToPower(info, value);
  const bool has_one_zero = info.specials == Specials::kMinusZeroIsNan;
  const uint64_t sign_bit = uint64_t{1} << (info.code_bits - 1);
  const uint64_t overflow = info.has_infinity() ? (sign_bit - 1) >> p << p
                            : has_one_zero      ? sign_bit
                                                : sign_bit - 1;
  if (std::isnan(value)) return has_one_zero ? overflow : overflow | uint64_t{1} << (p - 1);
  uint64_t magnitude = overflow;
  const int exponent = std::max(std::ilogb(value), info.min_exponent);
  if (exponent <= 3 - info.min_exponent) {
    // Codes count up in units in the last place, so a carry moves into the exponent by itself.
    const double units = std::nearbyint(std::ldexp(std::abs(value), p - exponent));
    const auto binade = static_cast<uint64_t>(exponent - info.min_exponent);
    magnitude = std::min(overflow, (binade << p) + static_cast<uint64_t>(units));
  }
  const bool has_sign = std::signbit(value) && (magnitude != 0 || !has_one_zero);
  return has_sign ? magnitude | sign_bit : magnitude;
}

inline uint64_t RoundToFloat(DType type, double value) { return RoundToFloat(Info(type), value); }

}  // namespace tensorcmp
