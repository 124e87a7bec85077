// Checks options, and resolves them for one pair's types.
#pragma once

#include <vector>

#include "core/figures.h"
#include "kernels/plan.h"

namespace tensorcmp {

// Options that are sound whatever the types, with their gates parsed.
struct CheckedOptions {
  v1::Options options;
  std::vector<Gate> gates;
  std::vector<Gate> total_gates;
};

absl::StatusOr<CheckedOptions> CheckOptions(const v1::Options& options);

// Everything needed to judge one pair.
struct PairPlan {
  Plan plan;
  v1::Options in_force;  // With every default filled in.
  std::vector<Gate> gates;
  bool rtol_is_default = false;
};

absl::StatusOr<PairPlan> MakePlan(const CheckedOptions& checked, const OperandTypes& types);

// As check_dtype asks. Packing makes no difference, and having a scale does.
bool AreOfOneType(const OperandTypes& types);

absl::StatusOr<v1::Edition> ParseEdition(std::string_view text);

// How many mismatches the options ask to have listed.
int64_t ListLimit(const v1::Options& options);

}  // namespace tensorcmp
