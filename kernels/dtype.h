// The table of element types. Names, sizes, decoding and default tolerances all come from it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "kernels/portable.h"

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
};

enum class Kind : uint8_t { kFloat, kSigned, kUnsigned, kBool };

struct TypeInfo {
  DType type;
  const char* name;
  Kind kind;
  int bits;
  int fraction_bits = 0;
  int min_exponent = 0;
  bool has_infinity = false;
  double default_rtol = 0;
  double default_atol = 0;
};

inline constexpr auto kTypes = std::to_array<TypeInfo>({
    {DType::kF64, "f64", Kind::kFloat, 64, 52, -1022, true, 1e-7, 1e-7},
    {DType::kF32, "f32", Kind::kFloat, 32, 23, -126, true, 1.3e-6, 1e-5},
    {DType::kF16, "f16", Kind::kFloat, 16, 10, -14, true, 1e-3, 1e-5},
    {DType::kBf16, "bf16", Kind::kFloat, 16, 7, -126, true, 1.6e-2, 1e-5},
    {DType::kF8e4m3fn, "f8e4m3fn", Kind::kFloat, 8, 3, -6, false, 0x1p-3, 0x1p-9},
    {DType::kF8e5m2, "f8e5m2", Kind::kFloat, 8, 2, -14, true, 0x1p-2, 0x1p-16},
    {DType::kI8, "i8", Kind::kSigned, 8},
    {DType::kI16, "i16", Kind::kSigned, 16},
    {DType::kI32, "i32", Kind::kSigned, 32},
    {DType::kI64, "i64", Kind::kSigned, 64},
    {DType::kU8, "u8", Kind::kUnsigned, 8},
    {DType::kU16, "u16", Kind::kUnsigned, 16},
    {DType::kU32, "u32", Kind::kUnsigned, 32},
    {DType::kU64, "u64", Kind::kUnsigned, 64},
    {DType::kBool, "bool", Kind::kBool, 8},
});
inline constexpr int kTypeCount = kTypes.size();

// For the host. Device code reaches the table through Type and VisitType.
constexpr const TypeInfo& Info(DType type) { return kTypes[static_cast<size_t>(type)]; }
constexpr bool IsFloat(DType type) { return Info(type).kind == Kind::kFloat; }
constexpr int64_t SizeBytes(DType type, int64_t count = 1) { return count * (Info(type).bits / 8); }

// Whether f32 holds every value of the type.
constexpr bool FitsFloat(DType type) { return Info(type).bits <= (IsFloat(type) ? 32 : 16); }

// One row of the table as compile-time constants.
template <DType kValue>
struct Type {
  static constexpr DType kType = kValue;
  static constexpr Kind kKind = Info(kValue).kind;
  static constexpr int kBits = Info(kValue).bits;
  static constexpr int kBytes = kBits / 8;
  static constexpr int kFractionBits = Info(kValue).fraction_bits;
  static constexpr int kMinExponent = Info(kValue).min_exponent;
  static constexpr bool kHasInfinity = Info(kValue).has_infinity;
  // The unsigned integer that holds one element.
  using Bits =
      std::conditional_t<kBits == 8, uint8_t,
                         std::conditional_t<kBits == 16, uint16_t,
                                            std::conditional_t<kBits == 32, uint32_t, uint64_t>>>;
};

// Returns visitor(Type<type>{}).
#ifdef __NVCC__
#pragma nv_exec_check_disable
#endif
template <int kIndex = 0, class Visitor>
TENSORCMP_HD auto VisitType(DType type, const Visitor& visitor) {
  constexpr auto kCandidate = static_cast<DType>(kIndex);
  if constexpr (kIndex + 1 < kTypeCount) {
    if (type != kCandidate) return VisitType<kIndex + 1>(type, visitor);
  }
  return visitor(Type<kCandidate>{});
}

}  // namespace tensorcmp
