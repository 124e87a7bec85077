// Computes the unit in the last place of a value, in a chosen element type.
#pragma once

#include "kernels/element/dtype.h"

namespace tensorcmp {

// ulp(r) = max(r's power of two, floor) * epsilon. The defaults give 1, as integers need.
struct UlpScale {
  uint64_t exponent_bits = 0;
  double floor = 1;
  double epsilon = 1;
};

inline UlpScale UlpScaleOf(DType type) {
  if (!IsFloat(type)) return {};
  const TypeInfo& info = Info(type);
  return {kExponentBits, std::ldexp(1, info.min_exponent), std::ldexp(1, -info.fraction_bits)};
}

// Of two types, the float with fewer fraction bits sets the scale.
inline UlpScale UlpScaleOf(DType a, DType b) {
  const bool use_a = IsFloat(a) && (!IsFloat(b) || Info(a).fraction_bits < Info(b).fraction_bits);
  return UlpScaleOf(use_a ? a : b);
}

TENSORCMP_HD double UlpPower(const UlpScale& scale, double value) {
  // A power of two fills only a double's upper half, which a GPU handles in one instruction.
  const auto mask = static_cast<int>(scale.exponent_bits >> 32);
  return FromUpperHalf(Larger(UpperHalf(value) & mask, UpperHalf(scale.floor)));
}

TENSORCMP_HD double Ulp(const UlpScale& scale, double value) {
  return UlpPower(scale, value) * scale.epsilon;
}

}  // namespace tensorcmp
