// Checks options, and resolves them for one pair's types.
#pragma once

#include <vector>

#include "core/summary/figures.h"
#include "kernels/rules/plan.h"

namespace tensorcmp {

// These options passed every check that needs no types, and their gates are parsed.
struct CheckedOptions {
  v1::Options options;
  std::vector<Gate> gates;
  std::vector<Gate> total_gates;
  bool has_total_gates = false;  // If so, a pair's own rule may be none with no gate.
};

// `has_other_gates` says that the request's total has gates, so the rule none needs no other.
absl::StatusOr<CheckedOptions> CheckOptions(const v1::Options& options,
                                            bool has_other_gates = false);

// Returns the fields that are set.
std::vector<const google::protobuf::FieldDescriptor*> PresentFields(const v1::Options& options);

// Returns whether the rule accepts that field of Options.
bool UsesOption(v1::Rule rule, std::string_view field_name);

// Holds everything needed to judge one pair.
struct PairPlan {
  Plan plan;
  v1::Options in_force;  // Every default is filled in. Under atol_rms, the first round adds atol.
  std::vector<Gate> gates;
  bool rtol_is_default = false;
  bool atol_is_default = false;  // This also covers the steps that replace atol.
};

absl::StatusOr<PairPlan> MakePlan(const CheckedOptions& checked, const OperandTypes& types);

// Returns whether a first round must measure expected. In a quantized pair, steps take the place of
// atol_rms as they do that of atol.
inline bool NeedsRms(const v1::Options& options, bool is_scaled) {
  return options.rule() == v1::RULE_AUTO ||
         (options.has_atol_rms() && !(is_scaled && options.has_steps()));
}

// Implements check_dtype. Packing makes no difference, but having a scale does.
bool HaveSameType(const OperandTypes& types);

// Returns how many mismatches the options ask to have listed.
int64_t ListLimit(const v1::Options& options);

}  // namespace tensorcmp
