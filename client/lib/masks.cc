#include "client/lib/masks.h"

#include <algorithm>
#include <map>

#include "core/text.h"

namespace tensorcmp {
namespace {

// Raw bytes without a shape have one for each of the tensor's elements.
Tensor Fitted(const Tensor& mask, const TensorPair& pair) {
  if (!mask.fit) return mask;
  const Dims shape = pair.expected ? pair.expected->shape : Dims{};
  return mask.fit({.type = DType::kBool,
                   .shape = shape,
                   .fault = pair.expected ? absl::OkStatus() : absl::NotFoundError("")});
}

}  // namespace

absl::Status AttachMasks(const Masks& masks, std::span<TensorPair* const> pairs,
                         std::vector<std::string>& notes, std::span<const Tensor> others) {
  notes.insert(notes.end(), masks.notes.begin(), masks.notes.end());
  std::map<std::string_view, const Tensor*> unused;
  for (const Tensor& mask : masks.tensors) unused.emplace(mask.name, &mask);
  for (TensorPair* pair : pairs) {
    if (auto own = unused.extract(pair->name)) pair->mask = Fitted(*own.mapped(), *pair);
  }
  for (const Tensor& other : others) unused.erase(other.name);
  if (unused.size() == 1 && masks.tensors.size() == 1) {
    for (TensorPair* pair : pairs) pair->mask = Fitted(masks.tensors[0], *pair);
    return absl::OkStatus();
  }
  if (unused.empty()) return absl::OkStatus();
  std::vector<std::string> names;
  names.reserve(unused.size());
  for (const auto& [name, mask] : unused) names.emplace_back(name);
  const std::string text =
      absl::StrCat(masks.path, ": no tensor has the name of the mask ", QuotedList(names));
  if (unused.size() == masks.tensors.size()) return Invalid(text);
  notes.push_back(text);
  return absl::OkStatus();
}

}  // namespace tensorcmp
