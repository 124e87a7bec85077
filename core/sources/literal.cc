#include "core/sources/literal.h"

#include <fast_float/fast_float.h>

#include <algorithm>

#include "absl/numeric/int128.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "base/text.h"
#include "kernels/element/code.h"
#include "kernels/element/encode.h"
#include "kernels/element/ulp.h"

namespace tensorcmp {
namespace {

using google::protobuf::Value;

absl::StatusOr<uint64_t> EncodeFloat(DType type, double number) {
  if (type == DType::kF64) return BitCast<uint64_t>(number);
  const uint64_t bits = RoundToFloat(type, number);
  const TypeInfo& info = Info(type);
  const double rounded = ValueOf(type, bits);
  const bool has_saturated = info.specials == Specials::kNone &&
                             !(std::abs(number - rounded) <= Ulp(UlpScaleOf(type), rounded) / 2);
  if (has_saturated || (std::isnan(rounded) && !std::isnan(number))) {
    return Invalid(info.name, " cannot hold ", Shortest(number));
  }
  return bits;
}

absl::StatusOr<uint64_t> EncodeInteger(DType type, absl::int128 integer) {
  const TypeInfo& info = Info(type);
  const bool is_signed = info.kind == Kind::kSigned;
  const absl::int128 end = absl::int128{1}
                           << (info.kind == Kind::kBool ? 1 : info.code_bits - is_signed);
  if (integer >= end || integer < (is_signed ? -end : 0)) {
    return Invalid(info.name, " cannot hold ", integer);
  }
  return absl::Int128Low64(integer) & (~uint64_t{0} >> (64 - info.code_bits));
}

absl::StatusOr<uint64_t> EncodeNumber(DType type, double number) {
  if (IsFloat(type)) return EncodeFloat(type, number);
  if (!std::isfinite(number) || number != std::trunc(number)) {
    return Invalid(Info(type).name, " cannot hold ", Shortest(number));
  }
  if (std::abs(number) >= 0x1p53) {
    return Invalid(Shortest(number),
                   " may have lost digits as a float; write it as a decimal string of digits");
  }
  return EncodeInteger(type, static_cast<int64_t>(number));
}

absl::StatusOr<uint64_t> Encode(DType type, const Value& value) {
  if (value.has_bool_value() && type == DType::kBool) return value.bool_value();
  if (value.has_list_value()) {
    return Invalid("lists cannot be nested; give the values in row-major order, and a shape");
  }
  if (value.has_string_value()) return EncodeText(type, value.string_value());
  if (value.has_number_value()) return EncodeNumber(type, value.number_value());
  return Invalid("it is not a number");
}

// `bytes` start as zeros.
absl::Status Store(DType type, const Value& value, int64_t index, std::vector<std::byte>& bytes) {
  if (IsComplex(type)) {
    const DType part = Info(type).carrier;
    if (value.list_value().values_size() != 2) return Store(part, value, 2 * index, bytes);
    TENSORCMP_RETURN_IF_ERROR(Store(part, value.list_value().values(0), 2 * index, bytes));
    return Store(part, value.list_value().values(1), 2 * index + 1, bytes);
  }
  TENSORCMP_ASSIGN_OR_RETURN(const uint64_t bits, Encode(type, value));
  if (IsPacked(type)) {
    bytes[index / 2] |= static_cast<std::byte>(bits << index % 2 * 4);
  } else {
    std::memcpy(&bytes[SizeBytes(type, index)], &bits, SizeBytes(type));
  }
  return absl::OkStatus();
}

}  // namespace

std::optional<double> ParseReal(std::string_view text) {
  using fast_float::chars_format;
  text = absl::StripAsciiWhitespace(text);  // As the parser of integers does.
  double number = 0;
  const char *const begin = std::to_address(text.begin()), *const end = begin + text.size();
  const auto [stop, error] = fast_float::from_chars(
      begin, end, number, chars_format::general | chars_format::allow_leading_plus);
  return stop == end && error != std::errc::invalid_argument ? std::optional(number) : std::nullopt;
}

absl::StatusOr<uint64_t> EncodeText(DType type, std::string_view text) {
  if (absl::int128 integer = 0; !IsFloat(type) && absl::SimpleAtoi(text, &integer)) {
    return EncodeInteger(type, integer);
  }
  if (const std::optional<double> number = ParseReal(text)) return EncodeNumber(type, *number);
  return Invalid(Quoted(text), " is not a number");
}

absl::StatusOr<std::vector<std::byte>> EncodeLiterals(DType type,
                                                      const google::protobuf::ListValue& values) {
  std::vector<std::byte> bytes(SizeBytes(type, values.values_size()));
  for (int i = 0; i < values.values_size(); ++i) {
    const absl::Status status = Store(type, values.values(i), i, bytes);
    if (!status.ok()) return Within(absl::StrCat("values[", i, "]"), status);
  }
  return bytes;
}

}  // namespace tensorcmp
