#include "core/summary/elements.h"

#include "absl/strings/str_cat.h"
#include "base/text.h"
#include "kernels/rules/general.h"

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
    case Kind::kComplex:
      break;
  }
  if (std::isnan(value)) return with_bits("nan");
  return info.bits == 64 ? Shortest(value) : Shortest(static_cast<float>(value));
}

}  // namespace

Values WholeValues(const Element& element, const Plan& plan) {
  return plan.is_general ? DecodeGeneral(plan, element).whole : Decode(plan.types, element);
}

v1::Element DescribeElement(const Element& element, const Plan& plan, const v1::Shape& shape,
                            std::optional<double> value) {
  const OperandTypes& types = plan.is_general ? plan.general.carried : plan.types;
  const GeneralValues g = plan.is_general ? DecodeGeneral(plan, element) : GeneralValues{};
  const Values v = plan.is_general ? g.real : Decode(types, element);
  const bool show_bits = plan.test == ElementTest::kBits;
  v1::Element out;
  out.set_value(value.value_or(std::abs(plan.is_general ? g.whole.d : v.d)));
  out.set_flat_index(element.index);
  out.mutable_index()->resize(shape.dims_size());
  int64_t rest = element.index;
  for (int axis = shape.dims_size() - 1; axis >= 0; --axis) {
    out.set_index(axis, rest % shape.dims(axis));
    rest /= shape.dims(axis);
  }
  out.set_actual(v.x);
  out.set_expected(v.r);
  const auto text = [&](Role side, double real, double imaginary) {
    std::string whole = ValueText(types.of[side], element.bits[side], real, show_bits);
    if (!IsComplex(plan.types.of[side])) return whole;
    const std::string part =
        ValueText(types.of[side], element.bits[kActualImaginary + int{side}], imaginary, show_bits);
    return absl::StrCat(whole, part.starts_with('-') ? "" : "+", part, "j");
  };
  out.set_actual_text(text(kActual, v.x, g.imaginary.x));
  out.set_expected_text(text(kExpected, v.r, g.imaginary.r));
  if (plan.general.is_complex) {
    out.set_actual_imag(g.imaginary.x);
    out.set_expected_imag(g.imaginary.r);
  }
  if (plan.types.is_scaled()) out.set_step(g.step);
  if (plan.types.Has(kBound)) out.set_bound(v.b);
  if (plan.test == ElementTest::kDotProduct) out.set_error_units(Judge(plan, v).term);
  return out;
}

}  // namespace tensorcmp
