#include "client/lib/aliases.h"

#include <unordered_map>
#include <unordered_set>

namespace tensorcmp {
namespace {

// Returns pairs of positions in `own` and in `other`.
std::vector<std::pair<size_t, size_t>> FindByAlias(const std::vector<Tensor>& own,
                                                   const std::vector<Tensor>& other) {
  std::vector<std::pair<size_t, size_t>> found;
  if (std::ranges::none_of(own, [](const Tensor& tensor) { return tensor.alias != nullptr; }))
    return found;
  std::unordered_set<std::string_view> own_names, other_names;
  for (const Tensor& tensor : own) own_names.insert(tensor.name);
  // In a folder, a name starts with that of its file. One that is in two files pairs with nothing.
  std::unordered_multimap<std::string_view, size_t> free;
  for (size_t i = 0; i < other.size(); ++i) {
    const std::string_view name = other[i].name;
    other_names.insert(name);
    if (!own_names.contains(name)) free.emplace(name.substr(name.rfind('/') + 1), i);
  }
  for (size_t i = 0; i < own.size(); ++i) {
    if (own[i].alias == nullptr || other_names.contains(own[i].name)) continue;
    for (const std::string& name : own[i].alias->names) {
      if (free.count(name) != 1) continue;
      found.emplace_back(i, free.extract(name).mapped());
      break;
    }
  }
  return found;
}

}  // namespace

void RestoreLayout(Tensor& tensor) {
  const std::shared_ptr<const Alias> alias = std::exchange(tensor.alias, nullptr);
  if (alias == nullptr || !alias->restore || !tensor.fault.ok()) return;
  absl::StatusOr<Tensor> restored = alias->restore(tensor);
  tensor.fault = restored.status();
  if (restored.ok()) tensor = *std::move(restored);
}

std::vector<std::string> MatchAliases(std::vector<Tensor>& actual, std::vector<Tensor>& expected) {
  std::vector<std::pair<size_t, size_t>> found = FindByAlias(actual, expected);
  const bool is_actuals = !found.empty();
  if (!is_actuals) found = FindByAlias(expected, actual);
  std::vector<std::string> names;
  if (found.empty()) return names;
  names.reserve(actual.size());
  for (const Tensor& tensor : actual) names.push_back(tensor.name);
  for (const auto& [own, other] : found) {
    RestoreLayout((is_actuals ? actual : expected)[own]);
    names[is_actuals ? own : other] = expected[is_actuals ? other : own].name;
  }
  return names;
}

}  // namespace tensorcmp
