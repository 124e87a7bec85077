#include "core/elements.h"

#include "absl/strings/str_cat.h"
#include "core/text.h"

namespace tensorcmp {
namespace {

// With `show_bits`, values that would read the same but differ in their bits are told apart.
std::string ValueText(DType type, uint64_t bits, double value, bool show_bits) {
  const TypeInfo& info = Info(type);
  const auto with_bits = [&](const char* text) {
    return show_bits ? absl::StrCat(text, "(0x", absl::Hex(bits), ")") : text;
  };
  switch (info.kind) {
    case Kind::kBool:
      return bits > 1 ? with_bits("true") : bits == 1 ? "true" : "false";
    case Kind::kUnsigned:
      return absl::StrCat(bits);
    case Kind::kSigned:
      return absl::StrCat(static_cast<int64_t>(bits << (64 - info.bits)) >> (64 - info.bits));
    case Kind::kFloat:
      break;
  }
  if (std::isnan(value)) return with_bits("nan");
  return info.bits == 64 ? Shortest(value) : Shortest(static_cast<float>(value));
}

}  // namespace

v1::Element DescribeElement(const Element& element, const Plan& plan, const v1::Shape& shape,
                            std::optional<double> value) {
  const Values v = Decode(plan.types, element);
  const bool show_bits = plan.test == ElementTest::kBits;
  v1::Element out;
  out.set_value(value.value_or(std::abs(v.d)));
  out.set_flat_index(element.index);
  out.mutable_index()->resize(shape.dims_size());
  int64_t rest = element.index;
  for (int axis = shape.dims_size() - 1; axis >= 0; --axis) {
    out.set_index(axis, rest % shape.dims(axis));
    rest /= shape.dims(axis);
  }
  out.set_actual(v.x);
  out.set_expected(v.r);
  out.set_actual_text(ValueText(plan.types.of[kActual], element.bits[kActual], v.x, show_bits));
  out.set_expected_text(
      ValueText(plan.types.of[kExpected], element.bits[kExpected], v.r, show_bits));
  if (plan.test == ElementTest::kDotProduct) {
    out.set_bound(v.b);
    out.set_error_units(Judge(plan, v).term);
  }
  return out;
}

}  // namespace tensorcmp
