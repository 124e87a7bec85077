// Decodes an element of any type to a value of a plain type, on host and device.
#pragma once

#include "kernels/element/decode.h"

namespace tensorcmp {

// Holds the part of a TypeInfo that decoding needs, small enough to go to the GPU in every job.
struct Code {
  DType type = DType::kF64, carrier = DType::kF64;
  Kind kind = Kind::kFloat;
  Specials specials = Specials::kIeee;
  uint8_t bits = 64, code_bits = 64, fraction_bits = 0;
  uint8_t minus_min_exponent = 0;  // Only floats of at most 8 bits use it.
};

constexpr Code CodeOf(DType type) {
  const TypeInfo& info = Info(type);
  const auto small = [](int number) { return static_cast<uint8_t>(number); };
  return {type,
          info.carrier,
          info.kind,
          info.specials,
          small(info.bits),
          small(info.code_bits),
          small(info.fraction_bits),
          small(-info.min_exponent)};
}

TENSORCMP_HD float WidenNarrowFloat(const Code& code, unsigned bits) {
  const auto power = [&](int above_least) {
    return FromUpperHalf((1023 - code.minus_min_exponent + above_least) << 20);
  };
  const int p = code.fraction_bits;
  const unsigned sign_bit = 1U << (code.code_bits - (p > 0 ? 1 : 0));
  const unsigned magnitude = bits & (sign_bit - 1);
  if ((code.specials == Specials::kAllOnesIsNan && magnitude == sign_bit - 1) ||
      (code.specials == Specials::kMinusZeroIsNan && bits == sign_bit)) {
    return BitCast<float>(0x7FC0'0000);
  }
  if (p == 0) return static_cast<float>(power(static_cast<int>(bits)));  // No sign, and no zero.
  const int binade = Larger(static_cast<int>(magnitude >> p) - 1, 0);
  const auto size = static_cast<float>((magnitude - (binade << p)) * power(binade - p));
  return bits >= sign_bit ? -size : size;
}

// Converts a byte or nibble of a type that is not plain to its carrier's bits. As in ml_dtypes, a
// 4-bit integer ignores the upper half of its byte, and a float takes its spare bits as a sign.
TENSORCMP_HD uint64_t NarrowToCarrier(const Code& code, unsigned bits) {
  if (code.kind == Kind::kFloat) return BitCast<uint32_t>(WidenNarrowFloat(code, bits));
  return code.kind == Kind::kSigned && (bits & 8) != 0 ? bits | 0xF0 : bits & 0x0F;
}

// Returns the carrier's bits for an element, or for its real part.
TENSORCMP_HD uint64_t LoadCarried(const Code& code, const std::byte* data, int64_t position) {
  if (code.bits > 8 || IsPlain(code.type)) {
    return LoadBits(code.carrier, data, code.kind == Kind::kComplex ? 2 * position : position);
  }
  return NarrowToCarrier(
      code, code.bits == 8 ? LoadAs<uint8_t>(data, position)
                           : LoadAs<uint8_t>(data, position / 2) >> position % 2 * 4 & 0x0F);
}

TENSORCMP_HD double LoadValue(const Code& code, const std::byte* data, int64_t position) {
  return Widen(code.carrier, LoadCarried(code, data, position));
}

// Runs on the host only. `type` must not be complex.
inline double ValueOf(DType type, uint64_t bits) {
  return Widen(Info(type).carrier,
               IsPlain(type) ? bits : NarrowToCarrier(CodeOf(type), static_cast<unsigned>(bits)));
}

}  // namespace tensorcmp
