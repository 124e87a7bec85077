#include "client/lib/policy.h"

#include <set>

#include "absl/strings/str_join.h"
#include "client/lib/pairing.h"
#include "core/options.h"
#include "core/routes.h"
#include "core/rules.h"
#include "core/text.h"

namespace tensorcmp {
namespace {

using Fields = std::vector<const google::protobuf::FieldDescriptor*>;

Fields FieldsOf(const v1::Options& options) {
  Fields fields;
  v1::Options::GetReflection()->ListFields(options, &fields);
  return fields;
}

// A layer that changes the rule drops the earlier options that the new rule has no use for.
void Overlay(const Policy::Layer& layer, v1::Options& options) {
  const v1::Rule rule = layer.options.rule();
  const bool changes_rule = rule != v1::RULE_UNSPECIFIED && rule != RuleOf(options).rule;
  for (const auto* field : FieldsOf(options)) {
    const bool is_replaced = !field->is_repeated() && std::ranges::count(layer.given, field) > 0;
    if (is_replaced || (changes_rule && !UsesOption(rule, field->name()))) {
      v1::Options::GetReflection()->ClearField(&options, field);
    }
  }
  options.MergeFrom(layer.options);
}

// Moves the gates on the total out of `options`.
absl::StatusOr<v1::Options> TakeTotalGates(v1::Options& options) {
  v1::Options request;
  for (const std::string& text : std::exchange(*options.mutable_require(), {})) {
    TENSORCMP_ASSIGN_OR_RETURN(const Gate gate, Gate::Parse(text));
    (gate.is_total() ? request : options).add_require(text);
  }
  return request;
}

// An operand that no pair uses would leave the check that the user meant undone.
absl::Status DropUnused(Role role, std::span<TensorPair> pairs) {
  bool was_given = false, is_used = false;
  for (TensorPair& pair : pairs) {
    was_given |= pair.tensor(role).has_value();
    const bool uses = RuleOf(*pair.options).third == role;
    is_used |= uses;
    if (!uses) pair.tensor(role).reset();
  }
  if (is_used || !was_given) return absl::OkStatus();
  return Invalid("it leaves no tensor under a rule that uses the ", kRoleNames[role]);
}

}  // namespace

absl::StatusOr<v1::Options> ApplyPolicy(const Policy& policy, const v1::Options& given,
                                        bool has_baseline, std::span<TensorPair> pairs,
                                        std::vector<std::string>& notes) {
  v1::Options for_all = policy.for_all.options;
  if (has_baseline && for_all.rule() == v1::RULE_UNSPECIFIED) for_all.set_rule(v1::RULE_BASELINE);
  Overlay({given, FieldsOf(given)}, for_all);
  TENSORCMP_ASSIGN_OR_RETURN(v1::Options request, TakeTotalGates(for_all));

  std::set<const std::string*> matched;
  for (TensorPair& pair : pairs) {
    v1::Options& options = pair.options.emplace(for_all);
    std::vector<int64_t> lines;
    for (const Policy::Layer& layer : policy.by_name) {
      bool matches = false;
      for (const std::string& pattern : layer.patterns) {
        if (MatchesGlob(pattern, pair.name)) matches = true, matched.insert(&pattern);
      }
      if (matches) Overlay(layer, options), lines.push_back(layer.line);
    }
    const absl::Status sound = CheckOptions(options, !request.require().empty()).status();
    if (sound.ok()) continue;
    return Within(absl::StrCat(policy.path, ": ", lines.empty() ? "its top" : "line ",
                               absl::StrJoin(lines, " and "), ", for tensor ", Quoted(pair.name)),
                  sound);
  }
  for (const Role role : {kBound, kBaseline}) {
    TENSORCMP_RETURN_IF_ERROR(Within(policy.path, DropUnused(role, pairs)));
  }
  for (const Policy::Layer& layer : policy.by_name) {
    for (const std::string& pattern : layer.patterns) {
      if (matched.contains(&pattern)) continue;
      notes.push_back(
          absl::StrCat(policy.path, ": line ", layer.line, ": no name matches ", Quoted(pattern)));
    }
  }
  return request;
}

}  // namespace tensorcmp
