#include "core/pass/rms_pass.h"

#include "core/options/rules.h"
#include "core/summary/metrics.h"

namespace tensorcmp {
namespace {

// Each of actual's roles, and the one that stands in for it.
constexpr auto kMirrored = std::to_array<std::pair<Role, Role>>(
    {{kActual, kExpected}, {kActualScale, kExpectedScale}, {kActualZero, kExpectedZero}});

}  // namespace

Plan RmsPlan(const Plan& plan) {
  OperandTypes types;
  for (int role = 0; role < kRoleCount; ++role) {
    if (!IsReadForRms(role) || !plan.types.Has(role)) continue;
    types.Add(role, plan.types.of[role], plan.types.Shift(role));
  }
  for (const auto& [own, other] : kMirrored) {
    if (types.Has(other)) types.Add(own, types.of[other], types.Shift(other));
  }
  Plan own = PlanFor(types);
  own.is_masked = plan.is_masked, own.ignore_below = plan.ignore_below;
  for (Scaling& scaling : own.general.scalings) {
    scaling.global_scale = plan.general.scalings[kExpected].global_scale;
  }
  return own;
}

void MirrorExpected(Span& span) {
  for (const auto& [own, other] : kMirrored) {
    span.data[own] = span.data[other], span.memory[own] = span.memory[other];
  }
}

absl::Status ApplyRms(const FillTotals& totals, int64_t element_count, PairPlan& pair) {
  const Partial& data = totals.FillCount(element_count) > 0 ? totals.unfilled : totals.whole;
  const double atol = pair.in_force.atol_rms() *
                      static_cast<double>(Rms(data, kOfExpected, FiniteCount(data, element_count)));
  if (!std::isfinite(atol)) {
    return Invalid("atol_rms times expected's root mean square is beyond fp64's range; set atol");
  }
  pair.in_force.set_atol(atol);
  return RuleOf(pair.in_force).resolve(pair.in_force, pair.plan);
}

}  // namespace tensorcmp
