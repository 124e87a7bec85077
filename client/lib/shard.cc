#include "client/lib/shard.h"

#include <numeric>
#include <queue>

#include "absl/strings/str_split.h"
#include "base/flag.h"
#include "base/sha256.h"
#include "client/lib/job.h"

namespace tensorcmp {

absl::StatusOr<ShardChoice> ParseShard(std::string_view text) {
  const std::pair<std::string_view, std::string_view> parts =
      absl::StrSplit(text, absl::MaxSplits('/', 1));
  const absl::StatusOr<int> index = ParseInteger<int>(parts.first);
  const absl::StatusOr<int> count = ParseInteger<int, 1, kMaxShards>(parts.second);
  if (!index.ok() || !count.ok()) {
    return Invalid(Quoted(text), " is not a shard such as 0/8, of at most ", kMaxShards);
  }
  if (*index < *count) return ShardChoice{*index, *count};
  return Invalid("there is no shard ", text, "; they count from 0 to ", *count - 1);
}

// The largest pair goes first, and each to the shard that has the least so far.
std::vector<size_t> PairsOfShard(std::span<const TensorPair> pairs, ShardChoice shard) {
  constexpr double kBytesPerPair = 4096;  // Even an empty pair takes some time.
  std::vector<double> sizes;
  for (const TensorPair& pair : pairs) {
    sizes.push_back(kBytesPerPair + static_cast<double>(pair.ComparedBytes()));
  }
  std::vector<size_t> order(pairs.size()), own;
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](size_t i) { return sizes[i]; });
  using Load = std::pair<double, int>;
  std::priority_queue<Load, std::vector<Load>, std::greater<>> loads;
  for (int index = 0; index < shard.count; ++index) loads.emplace(0, index);
  for (const size_t pair : order) {
    const auto [load, index] = loads.top();
    loads.pop();
    loads.emplace(load + sizes[pair], index);
    if (index == shard.index) own.push_back(pair);
  }
  std::ranges::sort(own);
  return own;
}

std::string PlanSha256(std::span<const TensorPair> pairs, const v1::Options& options) {
  Sha256 hash;
  const auto add = [&](std::string_view bytes) {
    hash.Add(absl::StrCat(bytes.size(), ":", bytes));
  };
  add(options.SerializeAsString());
  for (const TensorPair& pair : pairs) {
    add(Job{&pair, 0}.Header().SerializeAsString());
    add(pair.actual_name);
    for (const Tensor* tensor : pair.operands()) {
      add(tensor != nullptr && tensor->source != nullptr ? tensor->source->sha256() : "");
    }
  }
  return hash.Hex();
}

}  // namespace tensorcmp
