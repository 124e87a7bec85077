#include "client/lib/pairing.h"

#include <string_view>
#include <unordered_map>

namespace tensorcmp {

std::vector<TensorPair> PairByName(std::span<const Tensor> actual, std::span<const Tensor> expected,
                                   std::span<const Tensor> bounds) {
  std::vector<TensorPair> pairs;
  std::unordered_map<std::string_view, size_t> positions;
  const auto pair_named = [&](const std::string& name) -> TensorPair& {
    const auto [entry, is_new] = positions.emplace(name, pairs.size());
    if (is_new) pairs.push_back({name});
    return pairs[entry->second];
  };
  for (const Tensor& tensor : expected) pair_named(tensor.name).expected = tensor;
  const bool lone_tensors = actual.size() == 1 && expected.size() == 1;
  for (const Tensor& tensor : actual)
    (lone_tensors ? pairs[0] : pair_named(tensor.name)).actual = tensor;
  for (const Tensor& tensor : bounds) {
    if (bounds.size() == 1 && pairs.size() == 1) {
      pairs[0].bound = tensor;
    } else if (const auto found = positions.find(tensor.name); found != positions.end()) {
      pairs[found->second].bound = tensor;
    }
  }
  return pairs;
}

}  // namespace tensorcmp
