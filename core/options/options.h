// Checks options, and resolves them for one pair's types.
#pragma once

#include <vector>

#include "core/summary/figures.h"
#include "kernels/rules/plan.h"

namespace tensorcmp {

// Options that are sound whatever the types, with their gates parsed.
struct CheckedOptions {
  v1::Options options;
  std::vector<Gate> gates;
  std::vector<Gate> total_gates;
  bool has_total_gates = false;  // If so, a pair's own rule may be none with no gate.
};

// A pair's own options may lean on the gates on the request's total.
absl::StatusOr<CheckedOptions> CheckOptions(const v1::Options& options,
                                            bool has_other_gates = false);

// The fields that are set.
std::vector<const google::protobuf::FieldDescriptor*> FieldsOf(const v1::Options& options);

// Whether the rule would take that field of Options.
bool UsesOption(v1::Rule rule, std::string_view field_name);

// Everything needed to judge one pair.
struct PairPlan {
  Plan plan;
  v1::Options in_force;  // With every default filled in. Under atol_rms, ApplyRms adds atol.
  std::vector<Gate> gates;
  bool rtol_is_default = false;
  bool atol_is_default = false;  // Or the steps that take its place.
};

absl::StatusOr<PairPlan> MakePlan(const CheckedOptions& checked, const OperandTypes& types);

// In a quantized pair, steps take the place of atol_rms as they do that of atol.
inline bool NeedsRms(const v1::Options& options, bool is_scaled) {
  return options.has_atol_rms() && !(is_scaled && options.has_steps());
}

// As check_dtype asks. Packing makes no difference, and having a scale does.
bool AreOfOneType(const OperandTypes& types);

// How many mismatches the options ask to have listed.
int64_t ListLimit(const v1::Options& options);

}  // namespace tensorcmp
