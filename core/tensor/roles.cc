#include "core/tensor/roles.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"

namespace tensorcmp {

ByRole<const v1::Operand*> OperandsOf(const v1::Pair& pair) {
  const v1::Quantization &x = pair.actual().quantization(), &r = pair.expected().quantization();
  return {&pair.actual(), &pair.expected(), &pair.bound(),   &pair.baseline(), &pair.mask(),
          &x.scale(),     &r.scale(),       &x.zero_point(), &r.zero_point()};
}

bool HasOperand(const v1::Pair& pair, int role) {
  if (role < kBound) return true;
  if (role == kBound) return pair.has_bound();
  if (role == kBaseline) return pair.has_baseline();
  if (role == kMask) return pair.has_mask();
  const v1::Operand& side = SideOf(role) == kActual ? pair.actual() : pair.expected();
  return role < kActualZero ? side.has_quantization() : side.quantization().has_zero_point();
}

v1::Operand& MutableOperand(v1::Pair& pair, int role) {
  if (role == kBound) return *pair.mutable_bound();
  if (role == kBaseline) return *pair.mutable_baseline();
  if (role == kMask) return *pair.mutable_mask();
  if (role < kBound) return role == kActual ? *pair.mutable_actual() : *pair.mutable_expected();
  v1::Quantization& quantization = *MutableOperand(pair, SideOf(role)).mutable_quantization();
  return role < kActualZero ? *quantization.mutable_scale() : *quantization.mutable_zero_point();
}

ByRole<std::string_view> BytesOf(const v1::Chunk& chunk) {
  return {chunk.actual(),
          chunk.expected(),
          chunk.bound(),
          chunk.baseline(),
          chunk.mask(),
          chunk.actual_scale(),
          chunk.expected_scale(),
          chunk.actual_zero_point(),
          chunk.expected_zero_point()};
}

std::string& MutableBytes(v1::Chunk& chunk, int role) {
  using C = v1::Chunk;
  constexpr ByRole<std::string* (C::*)()> kFields = {&C::mutable_actual,
                                                     &C::mutable_expected,
                                                     &C::mutable_bound,
                                                     &C::mutable_baseline,
                                                     &C::mutable_mask,
                                                     &C::mutable_actual_scale,
                                                     &C::mutable_expected_scale,
                                                     &C::mutable_actual_zero_point,
                                                     &C::mutable_expected_zero_point};
  return *(chunk.*kFields[role])();
}

void SetRoute(v1::Summary& summary, int role, v1::Route route) {
  if (role == kActual) summary.set_actual_route(route);
  if (role == kExpected) summary.set_expected_route(route);
  if (role == kBound) summary.set_bound_route(route);
  if (role == kBaseline) summary.set_baseline_route(route);
  if (role == kMask) summary.set_mask_route(route);
}

std::string RouteName(v1::Route route) {
  return absl::AsciiStrToLower(
      absl::StrReplaceAll(v1::Route_Name(route), {{"ROUTE_", ""}, {"_", " "}}));
}

}  // namespace tensorcmp
