// The table of rules: each one's name, options, plan and verdict.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "core/options/options.h"
#include "kernels/reduce/partial.h"
#include "tensorcmp/v1/report.pb.h"

namespace tensorcmp {

inline constexpr unsigned kComplexPairs = 1, kScaledPairs = 2;

struct RuleInfo {
  v1::Rule rule;
  std::string_view name;
  // The fields of Options that it uses, beside those that every rule does.
  std::vector<std::string_view> options;
  // Fills in the defaults of `options` for the plan's types, and sets the plan's test.
  absl::Status (*resolve)(v1::Options& options, Plan& plan);
  // Adds the rule's own figures and reasons to a summary that has its options and counts.
  void (*conclude)(const Partial& partial, v1::Summary& summary);
  // The test in a few words, from resolved options.
  std::string (*describe)(const v1::Options& options);
  unsigned refuses = 0;     // The pairs for which it has no meaning.
  Role third = kRoleCount;  // The operand that it needs beside actual and expected, if any.
  // Whether a pass proves nothing. Null if the rule's defaults follow the data. See vacuous.h.
  bool (*is_vacuous)(const PairPlan& pair, const Partial& partial, int64_t finite_count) = nullptr;
};

std::span<const RuleInfo> Rules();
// An unspecified rule is close.
const RuleInfo& RuleOf(const v1::Options& options);
absl::StatusOr<v1::Rule> ParseRule(std::string_view name);
std::string RuleNames();
// The name of that figure, or "both".
std::string_view MetricName(v1::BaselineMetric metric);

}  // namespace tensorcmp
