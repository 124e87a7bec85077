#include "kernels/rules/plan.h"

namespace tensorcmp {
namespace {

double LargestPowerOfTwo(DType type) {
  if (!IsFloat(type)) return 1;
  const TypeInfo& info = Info(type);
  const int exponents = 1 << (info.code_bits - info.fraction_bits - (info.fraction_bits > 0));
  // The lowest exponent encodes the subnormals, and the highest the infinities if there are any.
  const int unused = info.has_infinity() ? 3 : 2;
  return std::ldexp(1, info.min_exponent + exponents - unused);
}

}  // namespace

Plan PlanFor(const OperandTypes& types) {
  Plan plan{.types = types, .ulp = UlpScaleOf(types.of[kActual], types.of[kExpected])};
  plan.is_masked = types.Has(kMask);
  if (types.is_scaled() || !IsPlain(types.of[kActual]) || !IsPlain(types.of[kExpected])) {
    MakeGeneral(plan);
  }
  return plan;
}

void MakeGeneral(Plan& plan) {
  const OperandTypes& types = plan.types;
  plan.is_general = true;
  General& general = plan.general;
  general.is_complex = types.is_complex();
  for (int role = 0; role < kRoleCount; ++role) general.codes[role] = CodeOf(types.of[role]);
  for (const Role side : kSides) {
    const DType type = types.of[side];
    general.carried.of[side] = types.Has(ScaleOf(side)) ? DType::kF64 : Info(type).carrier;
    general.scalings[side] = {.grid = UlpScaleOf(type), .top = LargestPowerOfTwo(type)};
  }
}

}  // namespace tensorcmp
