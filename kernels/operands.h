// The operands of a pair, and how many bytes each has for a range of its elements.
#pragma once

#include "kernels/dtype.h"

namespace tensorcmp {

// An operand's part in a pair.
enum Role : uint8_t {
  kActual,
  kExpected,
  kBound,
  kActualScale,
  kExpectedScale,
  kActualZero,
  kExpectedZero,
  kRoleCount,
};

// The roles before this one have a value for each element.
inline constexpr int kTensorRoles = kActualScale;
inline constexpr std::array kSides = {kActual, kExpected};
constexpr int ScaleOf(int side) { return kActualScale + side; }
constexpr int ZeroOf(int side) { return kActualZero + side; }
// The side that a scale or a zero point belongs to.
constexpr int SideOf(int role) { return (role - kTensorRoles) % 2; }

template <class T>
using ByRole = std::array<T, kRoleCount>;

// A scale or zero point serves 2^shift neighbouring elements, and at most a run.
inline constexpr int kMaxShift = 8;

struct OperandTypes {
  ByRole<DType> of{};
  uint8_t count = 2;  // Tensors in use: 3 with a bound.
  std::array<int8_t, kRoleCount - kTensorRoles> shifts = {-1, -1, -1, -1};  // -1 if not in use.

  constexpr int Shift(int role) const {
    return role < kTensorRoles ? 0 : shifts[role - kTensorRoles];
  }
  constexpr bool Has(int role) const {
    return role < kTensorRoles ? role < count : Shift(role) >= 0;
  }
  constexpr bool is_scaled() const { return Has(kActualScale) || Has(kExpectedScale); }
  constexpr bool is_complex() const { return IsComplex(of[kActual]) || IsComplex(of[kExpected]); }

  // How many values an operand has for so many of the pair's elements, and their size.
  constexpr int64_t Stored(int role, int64_t elements) const {
    return Has(role) ? -(-elements >> Shift(role)) : 0;
  }
  constexpr int64_t Bytes(int role, int64_t elements) const {
    return SizeBytes(of[role], Stored(role, elements));
  }
};

}  // namespace tensorcmp
