#include "client/lib/masks.h"

#include <map>
#include <ranges>

#include "base/text.h"

namespace tensorcmp {
namespace {

// A raw mask without a shape has one byte for each of the tensor's elements.
Tensor FitMaskToPair(const Tensor& mask, const TensorPair& pair) {
  if (!mask.fit) return mask;
  const Dims shape = pair.expected ? pair.expected->shape : Dims{};
  return mask.fit({.type = DType::kBool,
                   .shape = shape,
                   .fault = pair.expected ? absl::OkStatus() : absl::NotFoundError("")});
}

}  // namespace

absl::Status AttachMasks(const Masks& masks, std::span<TensorPair* const> pairs,
                         std::vector<std::string>& notes) {
  notes.insert(notes.end(), masks.notes.begin(), masks.notes.end());
  std::map<std::string_view, const Tensor*> unused;
  for (const Tensor& mask : masks.tensors) unused.emplace(mask.name, &mask);
  const auto attach = [&](TensorPair* pair, const std::string& name) {
    const auto own = unused.extract(name);
    if (own) pair->mask = FitMaskToPair(*own.mapped(), *pair);
    return !own.empty();
  };
  std::vector<TensorPair*> renamed;
  for (TensorPair* pair : pairs) {
    if (!attach(pair, pair->name) && !pair->actual_name.empty()) renamed.push_back(pair);
  }
  for (TensorPair* pair : renamed) attach(pair, pair->actual_name);
  if (unused.size() == 1 && masks.tensors.size() == 1) {
    for (TensorPair* pair : pairs) pair->mask = FitMaskToPair(masks.tensors[0], *pair);
    return absl::OkStatus();
  }
  if (unused.empty()) return absl::OkStatus();
  const auto keys = std::views::keys(unused);
  const std::vector<std::string> names(keys.begin(), keys.end());
  const std::string text =
      absl::StrCat(masks.path, ": no tensor has the name of the mask ", QuotedList(names));
  if (unused.size() == masks.tensors.size()) return Invalid(text);
  notes.push_back(text);
  return absl::OkStatus();
}

}  // namespace tensorcmp
