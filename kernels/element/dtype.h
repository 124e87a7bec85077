// One table lists the element types. Names, sizes, decoding and default tolerances come from it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>

#include "kernels/element/portable.h"

namespace tensorcmp {

enum class DType : uint8_t {
  kF64,
  kF32,
  kF16,
  kBf16,
  kF8e4m3fn,
  kF8e5m2,
  kI8,
  kI16,
  kI32,
  kI64,
  kU8,
  kU16,
  kU32,
  kU64,
  kBool,
  kC64,
  kC128,
  kF8e4m3fnuz,
  kF8e5m2fnuz,
  kF8e4m3b11fnuz,
  kF8e8m0,
  kF4e2m1,
  kI4,
  kU4,
  kF4e2m1x2,
  kI4x2,
  kU4x2,
  kF6e2m3,
  kF6e3m2,
};

enum class Kind : uint8_t { kFloat, kSigned, kUnsigned, kBool, kComplex };

// Says which codes of a float type are not finite numbers.
enum class Specials : uint8_t { kNone, kIeee, kAllOnesIsNan, kMinusZeroIsNan };

struct TypeInfo {
  DType type;
  const char* name;
  Kind kind;
  int bits;  // An element takes up this many. Of two in a byte, the first has the lower half.
  int fraction_bits = 0;
  int min_exponent = 0;
  Specials specials = Specials::kNone;
  double default_rtol = 0;
  double default_atol = 0;
  DType carrier = type;   // This plain type holds every value, or each part of one.
  int code_bits = bits;   // This many of the bits make up the value.
  DType unpacked = type;  // This type has the same values, one to a byte. Reports name it.

  constexpr bool has_infinity() const { return specials == Specials::kIeee; }
};

inline constexpr auto kTypes = [] {
  using enum DType;
  using enum Specials;
  constexpr Kind kFloat = Kind::kFloat, kSigned = Kind::kSigned, kUnsigned = Kind::kUnsigned;
  return std::to_array<TypeInfo>({
      {kF64, "f64", kFloat, 64, 52, -1022, kIeee, 1e-7, 1e-7},
      {kF32, "f32", kFloat, 32, 23, -126, kIeee, 1.3e-6, 1e-5},
      {kF16, "f16", kFloat, 16, 10, -14, kIeee, 1e-3, 1e-5},
      {kBf16, "bf16", kFloat, 16, 7, -126, kIeee, 1.6e-2, 1e-5},
      {kF8e4m3fn, "f8e4m3fn", kFloat, 8, 3, -6, kAllOnesIsNan, 0x1p-3, 0x1p-9},
      {kF8e5m2, "f8e5m2", kFloat, 8, 2, -14, kIeee, 0x1p-2, 0x1p-16},
      {kI8, "i8", kSigned, 8},
      {kI16, "i16", kSigned, 16},
      {kI32, "i32", kSigned, 32},
      {kI64, "i64", kSigned, 64},
      {kU8, "u8", kUnsigned, 8},
      {kU16, "u16", kUnsigned, 16},
      {kU32, "u32", kUnsigned, 32},
      {kU64, "u64", kUnsigned, 64},
      {kBool, "bool", Kind::kBool, 8},
      {kC64, "c64", Kind::kComplex, 64, 23, -126, kIeee, 1.3e-6, 1e-5, kF32},
      {kC128, "c128", Kind::kComplex, 128, 52, -1022, kIeee, 1e-7, 1e-7, kF64},
      {kF8e4m3fnuz, "f8e4m3fnuz", kFloat, 8, 3, -7, kMinusZeroIsNan, 0x1p-3, 0x1p-10, kF32},
      {kF8e5m2fnuz, "f8e5m2fnuz", kFloat, 8, 2, -15, kMinusZeroIsNan, 0x1p-2, 0x1p-17, kF32},
      {kF8e4m3b11fnuz, "f8e4m3b11fnuz", kFloat, 8, 3, -10, kMinusZeroIsNan, 0x1p-3, 0x1p-13, kF32},
      // An rtol of 2^-p would pass every value that is too small.
      {kF8e8m0, "f8e8m0", kFloat, 8, 0, -127, kAllOnesIsNan, 0, 0, kF32},
      {kF4e2m1, "f4e2m1", kFloat, 8, 1, 0, kNone, 0.5, 0.5, kF32, 4},
      {kI4, "i4", kSigned, 8, 0, 0, kNone, 0, 0, kI8, 4},
      {kU4, "u4", kUnsigned, 8, 0, 0, kNone, 0, 0, kU8, 4},
      {kF4e2m1x2, "f4e2m1x2", kFloat, 4, 1, 0, kNone, 0.5, 0.5, kF32, 4, kF4e2m1},
      {kI4x2, "i4x2", kSigned, 4, 0, 0, kNone, 0, 0, kI8, 4, kI4},
      {kU4x2, "u4x2", kUnsigned, 4, 0, 0, kNone, 0, 0, kU8, 4, kU4},
      {kF6e2m3, "f6e2m3", kFloat, 8, 3, 0, kNone, 0x1p-3, 0x1p-3, kF32, 6},
      {kF6e3m2, "f6e3m2", kFloat, 8, 2, -2, kNone, 0x1p-2, 0x1p-4, kF32, 6},
  });
}();

// The table starts with the plain types, for which the tuned loops are compiled. The general loops
// read the others by what their rows say.
inline constexpr int kPlainTypeCount = static_cast<int>(DType::kBool) + 1;
inline constexpr auto kPlainTypes = std::span(kTypes).first<kPlainTypeCount>();
constexpr bool IsPlain(DType type) { return static_cast<int>(type) < kPlainTypeCount; }

// These run on the host. Device code reaches the table through Type and VisitType.
constexpr const TypeInfo& Info(DType type) { return kTypes[static_cast<size_t>(type)]; }
constexpr bool IsFloat(DType type) { return Info(type).kind == Kind::kFloat; }
constexpr bool IsComplex(DType type) { return Info(type).kind == Kind::kComplex; }
constexpr bool IsPacked(DType type) { return Info(type).bits < 8; }
constexpr DType Unpacked(DType type) { return Info(type).unpacked; }

constexpr int64_t SizeBytes(DType type, int64_t count = 1) {
  return IsPacked(type) ? (count + 1) / 2 : count * (Info(type).bits / 8);
}
// Returns how many whole elements fit.
constexpr int64_t CountIn(DType type, int64_t size_bytes) {
  return IsPacked(type) ? 2 * size_bytes : size_bytes / SizeBytes(type);
}

// Returns whether f32 holds every value of the type.
constexpr bool FitsFloat(DType type) { return Info(type).bits <= (IsFloat(type) ? 32 : 16); }

// Exposes one row of the table as compile-time constants.
template <DType kValue>
struct Type {
  static constexpr DType kType = kValue;
  static constexpr Kind kKind = Info(kValue).kind;
  static constexpr int kBits = Info(kValue).bits;
  static constexpr int kBytes = kBits / 8;
  static constexpr int kFractionBits = Info(kValue).fraction_bits;
  static constexpr int kMinExponent = Info(kValue).min_exponent;
  static constexpr bool kHasInfinity = Info(kValue).has_infinity();
  using Bits =
      std::conditional_t<kBits == 8, uint8_t,
                         std::conditional_t<kBits == 16, uint16_t,
                                            std::conditional_t<kBits == 32, uint32_t, uint64_t>>>;
};

// Returns visitor(Type<type>{}), for a plain type.
#ifdef __NVCC__
#pragma nv_exec_check_disable
#endif
template <int kIndex = 0, class Visitor>
TENSORCMP_HD auto VisitType(DType type, const Visitor& visitor) {
  constexpr auto kCandidate = static_cast<DType>(kIndex);
  if constexpr (kIndex + 1 < kPlainTypeCount) {
    if (type != kCandidate) return VisitType<kIndex + 1>(type, visitor);
  }
  return visitor(Type<kCandidate>{});
}

}  // namespace tensorcmp
