#include "core/options/options.h"

#include <algorithm>
#include <array>

#include "absl/strings/str_join.h"
#include "base/text.h"
#include "core/limits.h"
#include "core/options/option_table.h"
#include "core/options/precision.h"
#include "core/options/rules.h"
#include "core/options/tosa.h"
#include "core/tensor/types.h"

namespace tensorcmp {
namespace {

using google::protobuf::FieldDescriptor;

std::vector<std::string_view> RulesWithOption(std::string_view option) {
  std::vector<std::string_view> users;
  for (const RuleInfo& rule : Rules()) {
    if (std::ranges::count(rule.options, option) > 0) users.push_back(rule.name);
  }
  return users;
}

absl::Status CheckUsed(std::string_view option, const RuleInfo& rule) {
  if (UsesOption(rule.rule, option)) return absl::OkStatus();
  const std::vector<std::string_view> users = RulesWithOption(option);
  return Invalid("the rule ", rule.name, " does not use ", option, "; leave it out, or choose ",
                 users.size() > 1 ? "one of the rules " : "the rule ", absl::StrJoin(users, ", "));
}

// Checks the constraints between options, which the table cannot express.
absl::Status CheckCombination(const v1::Options& options, bool has_other_gates) {
  if (options.rule() == v1::RULE_NONE && options.require().empty() && !has_other_gates) {
    return Invalid(
        "the rule none checks nothing by itself; require a gate such as 'cosine>=0.995'");
  }
  if (options.rule() == v1::RULE_DOT_PRODUCT && options.ks() < 1) {
    return Invalid("dot-product needs ks, the number of products summed, of at least 1");
  }
  if (options.rule() == v1::RULE_TOSA) {
    if (!options.has_tosa()) return Invalid("the rule tosa needs tosa, which names the test");
    TENSORCMP_RETURN_IF_ERROR(CheckTosa(options.tosa()));
  }
  constexpr std::array kAccumulators = {v1::DATA_TYPE_UNSPECIFIED, v1::DATA_TYPE_F32,
                                        v1::DATA_TYPE_F16, v1::DATA_TYPE_BF16};
  if (std::ranges::count(kAccumulators, options.accumulator()) == 0) {
    return Invalid("the accumulator must be f32, f16 or bf16");
  }
  if (options.has_precision())
    TENSORCMP_RETURN_IF_ERROR(ParsePrecision(options.precision()).status());
  if (options.has_top_k() && !options.logits()) return Invalid("top_k needs the option logits");
  if (!options.has_atol_rms()) return absl::OkStatus();
  if (options.has_atol()) return Invalid("atol_rms sets atol, so give only one of them");
  if (options.baseline_metric() != v1::BASELINE_METRIC_RELATIVE_L2) return absl::OkStatus();
  return Invalid("relativeL2 follows the data by itself; give it atol, not atol_rms");
}

// Resolves the options that work under every rule.
absl::Status ResolveCommon(v1::Options& options, Plan& plan) {
  if (plan.types.is_complex() && (options.has_ignore_below() || options.logits())) {
    return Invalid(options.logits() ? "logits" : "ignore_below",
                   " has no meaning for complex tensors");
  }
  plan.equal_nan = options.equal_nan();
  if (options.has_ignore_below())
    plan.is_masked = true, plan.ignore_below.fill(options.ignore_below());
  if (options.logits() && !options.has_top_k()) options.set_top_k(5);
  plan.logits.top_k = options.top_k();
  return absl::OkStatus();
}

absl::Status CheckTypes(const RuleInfo& rule, const OperandTypes& types) {
  if (types.is_complex() && types.is_scaled()) {
    return Invalid("a complex tensor cannot be compared with a quantized one");
  }
  if (types.is_complex() && (rule.refuses & kComplexPairs) != 0) {
    return Invalid("the rule ", rule.name, " has no meaning for complex tensors; use close");
  }
  if (types.is_scaled() && (rule.refuses & kScaledPairs) != 0) {
    return Invalid("the rule ", rule.name,
                   " has no meaning for quantized tensors; use close, which takes steps");
  }
  return absl::OkStatus();
}

}  // namespace

std::vector<const FieldDescriptor*> PresentFields(const v1::Options& options) {
  std::vector<const FieldDescriptor*> fields;
  v1::Options::GetReflection()->ListFields(options, &fields);
  return fields;
}

bool UsesOption(v1::Rule rule, std::string_view field_name) {
  v1::Options options;
  options.set_rule(rule);
  const std::vector<std::string_view> users = RulesWithOption(field_name);
  return users.empty() || std::ranges::count(users, RuleOf(options).name) > 0;
}

absl::StatusOr<CheckedOptions> CheckOptions(const v1::Options& options, bool has_other_gates) {
  if (const size_t size = options.ByteSizeLong(); size > kMaxOptionsBytes) {
    return Invalid("the options and their gates take ", size, " bytes; the limit is ",
                   kMaxOptionsBytes);
  }
  for (const FieldDescriptor* field : PresentFields(options)) {
    TENSORCMP_RETURN_IF_ERROR(CheckUsed(field->name(), RuleOf(options)));
    TENSORCMP_RETURN_IF_ERROR(CheckOptionRange(*FindOption(field->name()), options));
  }
  TENSORCMP_RETURN_IF_ERROR(CheckCombination(options, has_other_gates));
  CheckedOptions checked{options};
  for (const std::string& text : options.require()) {
    TENSORCMP_ASSIGN_OR_RETURN(Gate gate, Gate::Parse(text));
    if (gate.is_on<v1::LogitsFigures>() && !options.logits()) {
      return Invalid("the gate ", Quoted(text), " needs the option logits");
    }
    checked.has_total_gates |= gate.is_total();
    (gate.is_total() ? checked.total_gates : checked.gates).push_back(std::move(gate));
  }
  return checked;
}

absl::StatusOr<PairPlan> MakePlan(const CheckedOptions& checked, const OperandTypes& types) {
  const RuleInfo& rule = RuleOf(checked.options);
  PairPlan pair{PlanFor(types), checked.options, checked.gates, !checked.options.has_rtol()};
  TENSORCMP_RETURN_IF_ERROR(CheckTypes(rule, types));
  pair.in_force.set_rule(rule.rule);
  pair.atol_is_default = !checked.options.has_atol() && !checked.options.has_atol_rms() &&
                         !(types.is_scaled() && checked.options.has_steps());
  TENSORCMP_RETURN_IF_ERROR(ResolveCommon(pair.in_force, pair.plan));
  if (!NeedsRms(pair.in_force, types.is_scaled())) pair.in_force.clear_atol_rms();
  if (pair.in_force.has_atol_rms()) pair.in_force.set_atol(0);
  TENSORCMP_RETURN_IF_ERROR(rule.resolve(pair.in_force, pair.plan));
  if (pair.in_force.has_atol_rms()) pair.in_force.clear_atol();
  pair.plan.types.Remove(kBaseline);
  return pair;
}

bool HaveSameType(const OperandTypes& types) {
  return Unpacked(types.of[kActual]) == Unpacked(types.of[kExpected]) &&
         types.Has(kActualScale) == types.Has(kExpectedScale);
}

int64_t ListLimit(const v1::Options& options) {
  if (options.list_all_mismatches()) return std::numeric_limits<int64_t>::max();
  return options.has_list_mismatches() ? options.list_mismatches() : 10;
}

}  // namespace tensorcmp
