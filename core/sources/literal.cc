#include "core/sources/literal.h"

#include <algorithm>

#include "absl/numeric/int128.h"
#include "absl/strings/numbers.h"
#include "core/text.h"
#include "kernels/decode.h"

namespace tensorcmp {
namespace {

using google::protobuf::Value;

absl::StatusOr<uint64_t> EncodeFloat(DType type, const Value& value) {
  double number = value.number_value();
  if (value.has_string_value() && !absl::SimpleAtod(value.string_value(), &number)) {
    return Invalid(Quoted(value.string_value()), " is not a number");
  }
  const uint64_t bits = RoundToFloat(type, number);
  if (std::isnan(Widen(type, bits)) && !std::isnan(number)) {
    return Invalid(Info(type).name, " cannot hold ", Shortest(number));
  }
  return bits;
}

absl::StatusOr<uint64_t> EncodeInteger(DType type, const Value& value) {
  const TypeInfo& info = Info(type);
  const std::string text =
      value.has_string_value() ? Quoted(value.string_value()) : Shortest(value.number_value());
  absl::int128 integer = 0;
  if (value.has_string_value()) {
    if (!absl::SimpleAtoi(value.string_value(), &integer)) {
      return Invalid(info.name, " cannot hold ", text);
    }
  } else {
    const double number = value.number_value();
    if (!std::isfinite(number) || number != std::trunc(number)) {
      return Invalid(info.name, " cannot hold ", text);
    }
    if (std::abs(number) >= 0x1p53) {
      return Invalid(text, " may have lost digits as a JSON number; write it as a decimal string");
    }
    integer = static_cast<int64_t>(number);
  }
  const bool is_signed = info.kind == Kind::kSigned;
  const absl::int128 end = absl::int128{1}
                           << (info.kind == Kind::kBool ? 1 : info.bits - is_signed);
  if (integer >= end || integer < (is_signed ? -end : 0)) {
    return Invalid(info.name, " cannot hold ", text);
  }
  return absl::Int128Low64(integer);
}

absl::StatusOr<uint64_t> Encode(DType type, const Value& value) {
  if (value.has_bool_value() && type == DType::kBool) return value.bool_value();
  if (value.has_list_value()) {
    return Invalid("lists cannot be nested; give the values in row-major order, and a shape");
  }
  if (!value.has_number_value() && !value.has_string_value()) {
    return Invalid("it is not a number");
  }
  return IsFloat(type) ? EncodeFloat(type, value) : EncodeInteger(type, value);
}

}  // namespace

uint64_t RoundToFloat(DType type, double value) {
  const TypeInfo& info = Info(type);
  const int p = info.fraction_bits;
  const uint64_t sign_bit = uint64_t{1} << (info.bits - 1), nan = sign_bit - 1;
  const uint64_t overflow = info.has_infinity ? nan >> p << p : nan;
  if (std::isnan(value)) return overflow | uint64_t{1} << (p - 1);
  uint64_t magnitude = overflow;
  const int exponent = std::max(std::ilogb(value), info.min_exponent);
  if (exponent <= 2 - info.min_exponent) {
    // Codes count up in units in the last place, so a carry moves into the exponent by itself.
    const double units = std::nearbyint(std::ldexp(std::abs(value), p - exponent));
    const auto binade = static_cast<uint64_t>(exponent - info.min_exponent);
    magnitude = std::min(overflow, (binade << p) + static_cast<uint64_t>(units));
  }
  return std::signbit(value) ? magnitude | sign_bit : magnitude;
}

absl::StatusOr<std::vector<std::byte>> EncodeLiterals(DType type,
                                                      const google::protobuf::ListValue& values) {
  std::vector<std::byte> bytes(SizeBytes(type, values.values_size()));
  for (int i = 0; i < values.values_size(); ++i) {
    const absl::StatusOr<uint64_t> bits = Encode(type, values.values(i));
    if (!bits.ok()) return Within(absl::StrCat("values[", i, "]"), bits.status());
    std::memcpy(&bytes[SizeBytes(type, i)], &*bits, SizeBytes(type));
  }
  return bytes;
}

}  // namespace tensorcmp
