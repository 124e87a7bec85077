#include "core/options/precision.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "base/text.h"

namespace tensorcmp {
namespace {

constexpr Precision kTf32 = {"tf32", 10, true};

Precision PrecisionOf(DType type) {
  const TypeInfo& info = Info(IsComplex(type) ? Info(type).carrier : type);
  return {info.name, info.fraction_bits};
}

bool HasFractions(DType type) { return IsFloat(type) || IsComplex(type); }

}  // namespace

// Honest sums in f32 and f64 differ by many roundings, since nothing wider accumulates them.
double Precision::unit() const {
  return std::max(std::ldexp(0.5, -fraction_bits), fraction_bits > 23 ? 0x1p-36 : 0x1p-18);
}

absl::StatusOr<Precision> ParsePrecision(std::string_view name) {
  if (name == kTf32.name) return kTf32;
  std::vector<std::string_view> names = {kTf32.name};
  for (const TypeInfo& info : kTypes) {
    if (!IsFloat(info.type) || IsPacked(info.type)) continue;
    if (name == info.name) return PrecisionOf(info.type);
    names.emplace_back(info.name);
  }
  return Invalid("unknown precision ", Quoted(name), "; the precisions are ",
                 absl::StrJoin(names, ", "));
}

bool HoldsOnlyIntegers(const OperandTypes& types) {
  return !types.is_scaled() && !HasFractions(types.of[kActual]) &&
         !HasFractions(types.of[kExpected]);
}

Precision DefaultPrecision(const OperandTypes& types) {
  const Precision coarsest = PrecisionOf(DType::kBf16);
  Precision precision = PrecisionOf(DType::kF64);
  for (const Role side : kSides) {
    if (!HasFractions(types.of[side])) continue;
    precision =
        std::ranges::min(precision, PrecisionOf(types.of[side]), {}, &Precision::fraction_bits);
  }
  return types.is_scaled() || precision.fraction_bits < coarsest.fraction_bits ? coarsest
                                                                               : precision;
}

bool IsStoredCoarsely(const OperandTypes& types, Role side, const Precision& precision) {
  const TypeInfo& info = Info(types.of[side]);
  if (types.Has(ScaleOf(side))) return true;
  // A reference that holds integers is taken to be exact.
  if (!HasFractions(info.type)) return side == kActual && !HoldsOnlyIntegers(types);
  return IsFloat(info.type) && (info.bits <= 8 || info.fraction_bits < precision.fraction_bits);
}

}  // namespace tensorcmp
