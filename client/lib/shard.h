// Splits one comparison over several workers. client/report/merge.h joins their reports.
#pragma once

#include "client/lib/tensor.h"

namespace tensorcmp {

struct ShardChoice {
  std::string text() const { return absl::StrCat(index, "/", count); }

  int index = 0, count = 1;
};

inline constexpr int kMaxShards = 100'000;

// Accepts "2/8". The first number counts from 0.
absl::StatusOr<ShardChoice> ParseShard(std::string_view text);

// Returns the positions of the shard's pairs, in order. They depend on the pairs' sizes alone, so
// workers agree without talking.
std::vector<size_t> PairsOfShard(std::span<const TensorPair> pairs, ShardChoice shard);

// Hashes all that decides what a job checks, and that is known without reading an element.
std::string PlanSha256(std::span<const TensorPair> pairs, const v1::Options& options);

}  // namespace tensorcmp
