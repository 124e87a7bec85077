// One table gives each rule's name, options, plan and verdict.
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
  // Names the fields of Options that the rule uses, besides those that every rule does.
  std::vector<std::string_view> options;
  // Fills in the defaults of `options` for the plan's types, which at first include a baseline,
  // and sets the plan's test.
  absl::Status (*resolve)(v1::Options& options, Plan& plan);
  // Adds the rule's own figures and reasons to a summary that has its options and counts.
  void (*conclude)(const Partial& partial, v1::Summary& summary);
  // Describes the test in a few words, given resolved options.
  std::string (*describe)(const v1::Options& options);
  unsigned refuses = 0;     // Flags the kinds of pair for which it has no meaning.
  Role third = kRoleCount;  // It takes this operand too, unless that is kRoleCount.
  // Tests whether a pass proves nothing. It is null if the defaults follow the data.
  bool (*is_vacuous)(const PairPlan& pair, const Partial& partial, int64_t finite_count) = nullptr;
  bool needs_third = true;
};

std::span<const RuleInfo> Rules();
// An unspecified rule is close.
const RuleInfo& RuleOf(const v1::Options& options);
absl::StatusOr<v1::Rule> ParseRule(std::string_view name);
std::string RuleNames();
// Returns the rule that a baseline implies: auto, unless the options are those of the rule
// baseline.
v1::Rule RuleForBaseline(const v1::Options& options);
// Returns the name of that figure, or "both".
std::string_view MetricName(v1::BaselineMetric metric);

// These detect passes that prove nothing, where a default tolerance let through errors as large as
// the data. Call these only for a pair that its rule has passed.
bool DefaultAtolExceedsData(const PairPlan& pair, const Partial& partial, int64_t finite_count);
// This takes the bounds from a verdict-only scan, and is false only if the one above would be.
bool DefaultAtolMayExceedData(const PairPlan& pair, const Partial& bounds, int64_t element_count);
bool StepSwallowsData(const PairPlan& pair, const Partial& partial, int64_t finite_count);
bool NarrowUnitsExceedData(const PairPlan& pair, const Partial& partial, int64_t finite_count);

}  // namespace tensorcmp
