// Names the operands of a pair, and computes how many bytes each has for a range of elements.
#pragma once

#include "kernels/element/dtype.h"

namespace tensorcmp {

enum Role : uint8_t {
  kActual,
  kExpected,
  kBound,
  kBaseline,  // No plan has this role: it takes actual's place in a second plan.
  kMask,      // It has a byte for each element, which is zero if that is left out.
  kActualScale,
  kExpectedScale,
  kActualZero,
  kExpectedZero,
  kRoleCount,
};

// The roles before this one have a value for each element.
inline constexpr int kTensorRoles = kActualScale;
// The tuned loops read the roles before this one.
inline constexpr int kLoopRoles = kBaseline;
inline constexpr std::array kSides = {kActual, kExpected};
constexpr int ScaleOf(int side) { return kActualScale + side; }
constexpr int ZeroPointOf(int side) { return kActualZero + side; }
// Returns the side that a scale or a zero point belongs to.
constexpr int SideOf(int role) { return (role - kTensorRoles) % 2; }

template <class T>
using ByRole = std::array<T, kRoleCount>;

// A scale or zero point serves 2^shift neighbouring elements, and at most a run.
inline constexpr int kMaxShift = 8;

struct OperandTypes {
  ByRole<DType> of{};
  uint8_t count = 2;  // The loops read this many roles: 3 with a bound.
  // A role that is not in use has -1.
  std::array<int8_t, kRoleCount - kLoopRoles> shifts = {-1, -1, -1, -1, -1, -1};

  constexpr void Add(int role, DType type, int shift = 0) {
    of[role] = type;
    if (role == kBound) count = kLoopRoles;
    if (role >= kLoopRoles) shifts[role - kLoopRoles] = static_cast<int8_t>(shift);
  }
  // `role` must be at least kLoopRoles.
  constexpr void Remove(int role) { shifts[role - kLoopRoles] = -1; }

  constexpr int Shift(int role) const { return role < kLoopRoles ? 0 : shifts[role - kLoopRoles]; }
  constexpr bool Has(int role) const { return role < kLoopRoles ? role < count : Shift(role) >= 0; }
  constexpr bool is_scaled() const { return Has(kActualScale) || Has(kExpectedScale); }
  constexpr bool is_complex() const { return IsComplex(of[kActual]) || IsComplex(of[kExpected]); }

  // These return how many values and bytes an operand has for that many of the pair's elements.
  constexpr int64_t Stored(int role, int64_t elements) const {
    return Has(role) ? -(-elements >> Shift(role)) : 0;
  }
  constexpr int64_t Bytes(int role, int64_t elements) const {
    return SizeBytes(of[role], Stored(role, elements));
  }
};

}  // namespace tensorcmp
