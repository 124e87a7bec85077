// Decodes an element of a plain type to its value, on host and device.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>

#include "kernels/element/operands.h"

#ifdef __CUDACC__
#include <cuda_fp16.h>
#endif

namespace tensorcmp {

// Holds one element of each tensor, as stored. LoadGeneral says what the general loops keep here.
struct Element {
  int64_t index = -1;
  std::array<uint64_t, 4> bits{};
};

// Holds an element as numbers: actual, expected, their difference, and the bound.
struct Values {
  double x = 0, r = 0, d = 0, b = 0;
  bool same_bits = true;
};

TENSORCMP_HD bool IsFinite(const Values& v) { return std::isfinite(v.x) && std::isfinite(v.r); }

// Describes the layout of a float type with a narrower exponent than f32's.
template <class T>
struct SmallFloat {
  static constexpr uint32_t kMagnitudeBits = (1U << (T::kBits - 1)) - 1;
  // This is the lowest magnitude that is not a finite number.
  static constexpr uint32_t kFirstSpecial =
      T::kHasInfinity ? kMagnitudeBits >> T::kFractionBits << T::kFractionBits : kMagnitudeBits;
  static constexpr int kShiftToF32 = 23 - T::kFractionBits;
};

template <class T>
TENSORCMP_HD float WidenSmallFloat(uint32_t bits) {
#ifdef __CUDA_ARCH__
  if constexpr (T::kMinExponent == -14 && T::kHasInfinity) {  // T is a truncated f16.
    return __half2float(__ushort_as_half(bits << (16 - T::kBits)));
  }
#endif
  using Small = SmallFloat<T>;
  constexpr auto kRebias = static_cast<float>(PowerOfTwo(126 + T::kMinExponent));
  const uint32_t magnitude = bits & Small::kMagnitudeBits;
  auto wide = BitCast<uint32_t>(BitCast<float>(magnitude << Small::kShiftToF32) * kRebias);
  if (magnitude >= Small::kFirstSpecial) {
    wide = T::kHasInfinity && magnitude == Small::kFirstSpecial ? 0x7F80'0000 : 0x7FC0'0000;
  }
  return BitCast<float>(wide | (bits >> (T::kBits - 1) << 31));
}

template <class T>
TENSORCMP_HD double Widen(typename T::Bits bits) {
  if constexpr (T::kKind == Kind::kBool) {
    return bits != 0 ? 1.0 : 0.0;
  } else if constexpr (T::kKind == Kind::kSigned) {
    return static_cast<double>(static_cast<std::make_signed_t<typename T::Bits>>(bits));
  } else if constexpr (T::kKind == Kind::kUnsigned) {
    return static_cast<double>(bits);
  } else if constexpr (T::kBits == 64) {
    return BitCast<double>(bits);
  } else if constexpr (T::kMinExponent == -126) {  // T is an f32, maybe truncated.
#if __CUDA_ARCH__ >= 900
    if constexpr (T::kBits == 16) {
      double wide;
      asm("cvt.f64.bf16 %0, %1;" : "=d"(wide) : "h"(bits));
      return wide;
    }
#endif
    return BitCast<float>(static_cast<uint32_t>(bits) << (32 - T::kBits));
  } else {
    return WidenSmallFloat<T>(bits);
  }
}

TENSORCMP_HD double Widen(DType type, uint64_t bits) {
  return VisitType(type, [&](auto t) {
    using T = decltype(t);
    return Widen<T>(static_cast<typename T::Bits>(bits));
  });
}

TENSORCMP_HD int ElementBytes(DType type) {
  return VisitType(type, [](auto t) { return decltype(t)::kBytes; });
}

TENSORCMP_HD Kind KindOf(DType type) {
  return VisitType(type, [](auto t) { return decltype(t)::kKind; });
}

// Host memory may have any alignment. Device memory is aligned to its elements.
template <class Bits>
TENSORCMP_HD Bits LoadAs(const std::byte* data, int64_t position) {
#ifdef __CUDA_ARCH__
  return reinterpret_cast<const Bits*>(data)[position];
#else
  Bits bits;
  memcpy(&bits, data + position * sizeof(Bits), sizeof(Bits));
  return bits;
#endif
}

TENSORCMP_HD uint64_t LoadBits(DType type, const std::byte* data, int64_t position) {
  switch (ElementBytes(type)) {
    case 1:
      return LoadAs<uint8_t>(data, position);
    case 2:
      return LoadAs<uint16_t>(data, position);
    case 4:
      return LoadAs<uint32_t>(data, position);
    default:
      return LoadAs<uint64_t>(data, position);
  }
}

// Loads the element at `position` from operands whose first element has the index `first`.
TENSORCMP_HD Element LoadElement(const OperandTypes& types, const ByRole<const std::byte*>& data,
                                 int64_t first, int64_t position) {
  Element element{first + position};
  for (int role = 0; role < kLoopRoles; ++role) {
    if (role < types.count) element.bits[role] = LoadBits(types.of[role], data[role], position);
  }
  return element;
}

// Returns whether x - r in fp64 could miss the exact difference of two integers.
TENSORCMP_HD bool HasWideIntegers(const OperandTypes& types) {
  const DType actual = types.of[kActual], expected = types.of[kExpected];
  return KindOf(actual) != Kind::kFloat && KindOf(expected) != Kind::kFloat &&
         (ElementBytes(actual) == 8 || ElementBytes(expected) == 8);
}

// Returns whether f32 holds every x - r, as it does if the two types span at most 24 bits.
constexpr bool DifferencesFitFloat(const OperandTypes& types) {
  int highest = 0, lowest = 0;
  for (const Role role : {kActual, kExpected}) {
    const TypeInfo& info = Info(types.of[role]);
    highest = std::max(highest, IsFloat(info.type) ? 3 - info.min_exponent : info.bits);
    lowest = std::min(lowest, info.min_exponent - info.fraction_bits);
  }
  return highest + 1 - lowest <= 24;
}

// Represents an integer as a sum of two doubles, each short enough to subtract exactly.
struct IntegerParts {
  double high, low;
};

TENSORCMP_HD IntegerParts SplitInteger(DType type, uint64_t bits, double value) {
  if (ElementBytes(type) < 8) return {0, value};
  constexpr uint64_t kLow = 0xFFFF'FFFF;
  const double high = KindOf(type) == Kind::kSigned
                          ? static_cast<double>(static_cast<int32_t>(bits >> 32))
                          : static_cast<double>(static_cast<uint32_t>(bits >> 32));
  return {high * 0x1p32, static_cast<double>(bits & kLow)};
}

TENSORCMP_HD Values Decode(const OperandTypes& types, const Element& element) {
  Values v;
  v.x = Widen(types.of[kActual], element.bits[kActual]);
  v.r = Widen(types.of[kExpected], element.bits[kExpected]);
  v.d = v.x - v.r;
  if (HasWideIntegers(types)) {
    const IntegerParts x = SplitInteger(types.of[kActual], element.bits[kActual], v.x);
    const IntegerParts r = SplitInteger(types.of[kExpected], element.bits[kExpected], v.r);
    v.d = (x.high - r.high) + (x.low - r.low);
  }
  if (types.count > kBound) v.b = Widen(types.of[kBound], element.bits[kBound]);
  v.same_bits = element.bits[kActual] == element.bits[kExpected];
  return v;
}

}  // namespace tensorcmp
