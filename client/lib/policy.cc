#include "client/lib/policy.h"

#include <unordered_set>

#include "absl/strings/str_join.h"
#include "base/text.h"
#include "client/lib/pattern_index.h"
#include "core/options/options.h"
#include "core/options/rules.h"
#include "core/tensor/roles.h"

namespace tensorcmp {
namespace {

bool IsAtol(const google::protobuf::FieldDescriptor* field) {
  return field->name() == "atol" || field->name() == "atol_rms";
}

// A layer that changes the rule drops the earlier options that the new rule has no use for.
void Overlay(const Policy::Layer& layer, v1::Options& options) {
  const v1::Rule rule = layer.options.rule();
  const bool changes_rule = rule != v1::RULE_UNSPECIFIED && rule != RuleOf(options).rule;
  for (const auto* field : PresentFields(options)) {
    const bool is_replaced =
        (!field->is_repeated() && std::ranges::count(layer.given, field) > 0) ||
        (IsAtol(field) && std::ranges::any_of(layer.given, IsAtol));
    if (is_replaced || (changes_rule && !UsesOption(rule, field->name()))) {
      v1::Options::GetReflection()->ClearField(&options, field);
    }
  }
  options.MergeFrom(layer.options);
}

// Applies layers in turn. Until one names a rule, a baseline implies it from the options so far.
struct Layered {
  v1::Options options;
  bool implies_rule;

  void Add(const Policy::Layer& layer) {
    Overlay(layer, options);
    implies_rule &= layer.options.rule() == v1::RULE_UNSPECIFIED;
    if (implies_rule) options.set_rule(RuleForBaseline(options));
  }
};

// Moves the gates on the total out of `options`.
absl::StatusOr<v1::Options> TakeTotalGates(v1::Options& options) {
  v1::Options request;
  for (const std::string& text : std::exchange(*options.mutable_require(), {})) {
    TENSORCMP_ASSIGN_OR_RETURN(const Gate gate, Gate::Parse(text));
    (gate.is_total() ? request : options).add_require(text);
  }
  return request;
}

// Fails if no pair uses an operand that was given, since the intended check would not run.
absl::Status DropUnused(Role role, std::span<TensorPair> pairs) {
  bool was_given = false, is_used = false;
  for (TensorPair& pair : pairs) {
    was_given |= pair.tensor(role).has_value();
    const bool uses = RuleOf(*pair.options).third == role;
    is_used |= uses;
    if (!uses) pair.tensor(role).reset();
    if (!uses && role == kBaseline) pair.expects_baseline = false;
  }
  if (is_used || !was_given) return absl::OkStatus();
  return Invalid("it leaves no tensor under a rule that uses the ", kRoleNames[role]);
}

// Records which of a policy's sections match which pairs, including the left-out pairs.
struct Matches {
  Matches(const Policy& policy, std::span<TensorPair* const> pairs)
      : pairs_by_section(policy.by_name.size()), sections_by_pair(pairs.size()) {
    std::vector<std::string> patterns;
    std::vector<size_t> owners;
    for (size_t section = 0; section < policy.by_name.size(); ++section) {
      std::ranges::copy(policy.by_name[section].patterns, std::back_inserter(patterns));
      if (policy.by_name[section].patterns.empty()) patterns.emplace_back("*");
      owners.resize(patterns.size(), section);
    }
    const PatternIndex index(patterns);
    for (size_t i = 0; i < pairs.size(); ++i) {
      for (const size_t pattern : index.Matching(pairs[i]->name)) {
        used_patterns.insert(patterns[pattern]);
        const size_t section = owners[pattern];
        if (!sections_by_pair[i].empty() && sections_by_pair[i].back() == section) continue;
        sections_by_pair[i].push_back(section);
        pairs_by_section[section].push_back(pairs[i]);
      }
    }
  }

  std::vector<std::vector<TensorPair*>> pairs_by_section;
  std::vector<std::vector<size_t>> sections_by_pair;  // Each list is in the policy's order.
  std::unordered_set<std::string> used_patterns;
};

// A policy's top-level masks yield to those that the pairs came with.
absl::Status ApplyMasks(const Policy& policy, const Policy::Layer& layer,
                        std::span<TensorPair* const> pairs, Pairing& pairing) {
  if (!layer.masks) return absl::OkStatus();
  const bool is_top = &layer == &policy.for_all;
  const auto has_mask = [](const TensorPair* pair) { return pair->mask.has_value(); };
  if (pairs.empty() || (is_top && std::ranges::any_of(pairs, has_mask))) return absl::OkStatus();
  for (TensorPair* pair : pairs) pair->mask.reset();
  const std::string place =
      is_top ? policy.path : absl::StrCat(policy.path, ": among the matches of line ", layer.line);
  std::vector<std::string> notes;
  TENSORCMP_RETURN_IF_ERROR(Within(place, AttachMasks(*layer.masks, pairs, notes)));
  for (const std::string& note : notes) pairing.notes.push_back(absl::StrCat(place, ": ", note));
  return absl::OkStatus();
}

absl::Status CheckPatterns(const Policy& policy, const Policy::Layer& layer, const Matches& matches,
                           Pairing& pairing) {
  std::vector<std::string> unmatched = layer.patterns;
  std::erase_if(unmatched, [&](auto& each) { return matches.used_patterns.contains(each); });
  const std::string start = absl::StrCat(policy.path, ": line ", layer.line, ": no name matches ");
  if (unmatched.empty() || unmatched.size() < layer.patterns.size()) {
    for (const std::string& pattern : unmatched) pairing.notes.push_back(start + Quoted(pattern));
    return absl::OkStatus();
  }
  if (layer.is_optional) return absl::OkStatus();
  std::vector<std::string> names;
  for (const TensorPair* pair : pairing.AllPairs()) names.push_back(pair->name);
  return Invalid(start, QuotedList(unmatched),
                 ", so the section would check nothing; correct it, or add optional = true. "
                 "The names are ",
                 QuotedList(names));
}

}  // namespace

std::vector<std::string> Policy::MaskPaths() const {
  std::vector<std::string> paths;
  const auto add = [&](const Layer& layer) {
    if (!layer.masks || layer.masks->path.empty()) return;
    paths.push_back(layer.masks->path);
    paths.insert(paths.end(), layer.masks->parts.begin(), layer.masks->parts.end());
  };
  add(for_all);
  std::ranges::for_each(by_name, add);
  return paths;
}

absl::StatusOr<v1::Options> ApplyPolicy(const Policy& policy, const v1::Options& given,
                                        bool has_baseline, Pairing& pairing) {
  Layered for_all{{}, has_baseline};
  for_all.Add({policy.for_all.options});
  for_all.Add({given, PresentFields(given)});
  TENSORCMP_ASSIGN_OR_RETURN(v1::Options request, TakeTotalGates(for_all.options));

  const std::vector<TensorPair*> all = pairing.AllPairs();
  const Matches matches(policy, all);
  for (const Policy::Layer& layer : policy.by_name) {
    TENSORCMP_RETURN_IF_ERROR(CheckPatterns(policy, layer, matches, pairing));
  }
  for (size_t i = 0; i < pairing.pairs.size(); ++i) {  // These come first in `all`.
    TensorPair& pair = pairing.pairs[i];
    if (pair.options) continue;
    Layered own = for_all;
    std::vector<int64_t> lines;
    for (const size_t section : matches.sections_by_pair[i]) {
      own.Add(policy.by_name[section]), lines.push_back(policy.by_name[section].line);
    }
    const v1::Options& options = pair.options.emplace(std::move(own.options));
    const absl::Status checked = CheckOptions(options, !request.require().empty()).status();
    if (checked.ok()) continue;
    return Within(absl::StrCat(policy.path, ": ", lines.empty() ? "its top" : "line ",
                               absl::StrJoin(lines, " and "), ", for tensor ", Quoted(pair.name)),
                  checked);
  }
  for (const Role role : {kBound, kBaseline}) {
    TENSORCMP_RETURN_IF_ERROR(Within(policy.path, DropUnused(role, pairing.pairs)));
  }
  TENSORCMP_RETURN_IF_ERROR(ApplyMasks(policy, policy.for_all, all, pairing));
  for (size_t i = 0; i < policy.by_name.size(); ++i) {
    TENSORCMP_RETURN_IF_ERROR(
        ApplyMasks(policy, policy.by_name[i], matches.pairs_by_section[i], pairing));
  }
  return request;
}

}  // namespace tensorcmp
