// Computes any element of the benchmark's data from its index alone, on host and device.
#pragma once

#include <numbers>

#include "kernels/element/decode.h"
#include "kernels/element/encode.h"

namespace tensorcmp::bench {

enum class Errors : uint8_t { kNoise, kIdentical, kAllWrong, kRising, kNans };

// Says what to write and where. A GPU's logarithms and sines differ from the host's in their last
// bits, so its data does too.
struct Recipe {
  std::array<TypeInfo, kLoopRoles> types{};
  std::array<std::byte*, kLoopRoles> data{};  // The bound's is null if there is none.
  Errors errors = Errors::kNoise;
  int64_t count = 0;
};

TENSORCMP_HD uint64_t HashIndex(uint64_t value) {
  for (int round = 0; round < 3; ++round) value = (value ^ value >> 29) * 0xD6E8'FEB8'6659'FD93 + 1;
  return value ^ value >> 32;
}

// Returns element `index` of each operand, before rounding.
TENSORCMP_HD std::array<double, kLoopRoles> Draw(const Recipe& recipe, int64_t index) {
  constexpr double kIntegerScale = 32;
  constexpr float kPi = std::numbers::pi_v<float>;
  const uint64_t bits = HashIndex(index);
  const float radius = std::sqrt(-2 * std::log(static_cast<float>((bits >> 40) + 1) * 0x1p-24F));
  const float angle = static_cast<float>(bits & 0xFF'FFFF) * 0x1p-23F * kPi;
  const TypeInfo& type = recipe.types[kActual];
  const bool is_float = type.kind == Kind::kFloat;
  const double scale = is_float ? 1 : kIntegerScale;
  const double value = scale * radius * std::cos(angle), other = double{radius} * std::sin(angle);
  const double bound = 8 + std::abs(value);
  // About a third of the elements round to a neighbour.
  const double unit = recipe.data[kBound] != nullptr ? bound : is_float ? value : 1;
  const double noisy = value + 0.3 * other * std::ldexp(unit, -type.fraction_bits);
  switch (recipe.errors) {
    case Errors::kIdentical:
      return {value, value, bound};
    case Errors::kAllWrong:
      return {value + scale * std::copysign(0.5 + std::abs(other), -value), value, bound};
    case Errors::kRising: {  // Expected has one magnitude, so that all five extrema rise.
      const double progress = static_cast<double>(index + 1) / static_cast<double>(recipe.count);
      return {std::copysign(scale * (1 + progress), value), std::copysign(scale, value), 8};
    }
    case Errors::kNans:
      return {(bits >> 24 & 0xFFFF) < 655 ? kNotANumber : noisy, value, bound};
    default:
      return {noisy, value, bound};
  }
}

// Stores a value in a float type or in i8, and returns its bits.
TENSORCMP_HD uint64_t StoreRounded(const TypeInfo& type, double value, std::byte* data,
                                   int64_t index) {
  const auto store = [&](auto bits) -> uint64_t {
    return reinterpret_cast<decltype(bits)*>(data)[index] = bits;
  };
  if (type.bits == 64) return store(BitCast<uint64_t>(value));
  if (type.bits == 32) return store(BitCast<uint32_t>(static_cast<float>(value)));
  const uint64_t bits = type.kind == Kind::kFloat
                            ? RoundToFloat(type, value)
                            : std::lrint(std::fmin(std::fmax(value, -128.0), 127.0));
  return type.bits == 16 ? store(static_cast<uint16_t>(bits)) : store(static_cast<uint8_t>(bits));
}

TENSORCMP_HD void WriteElement(const Recipe& recipe, int64_t index) {
  std::array<double, kLoopRoles> values = Draw(recipe, index);
  for (int role = 0; role < kLoopRoles && recipe.data[role] != nullptr; ++role) {
    const TypeInfo& type = recipe.types[role];
    const uint64_t bits = StoreRounded(type, values[role], recipe.data[role], index);
    if (recipe.errors == Errors::kIdentical) values[kExpected] = Widen(type.type, bits);
  }
}

}  // namespace tensorcmp::bench
