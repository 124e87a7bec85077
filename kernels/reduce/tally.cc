#include "kernels/reduce/tally.h"

#include <algorithm>

namespace tensorcmp {

void PartialTree::Add(int64_t tiles, const Partial& partial) {
  Subtree subtree{tiles, partial};
  for (; !subtrees_.empty() && subtrees_.back().tiles == subtree.tiles; subtrees_.pop_back()) {
    subtree = {2 * subtree.tiles, Merge(subtrees_.back().partial, subtree.partial)};
  }
  subtrees_.push_back(subtree);
}

Partial PartialTree::Total() const {
  if (subtrees_.size() == 1) return subtrees_[0].partial;
  Partial total;
  for (size_t i = subtrees_.size(); i > 0; --i) total = Merge(subtrees_[i - 1].partial, total);
  return total;
}

Tally::Tally(const Plan& plan, int64_t list_limit) : plan_(plan), wanted_(list_limit) {
  if (!plan.has_worst) thresholds_[kWorst] = kInfinity;
  if (plan.logits.top_k > 0) rows_ = std::make_unique<RowTally>(plan.logits);
}

Tally::Tally(const Plan& plan, const Tally& so_far)
    : plan_(plan),
      tree_(so_far.tree_),
      thresholds_(so_far.thresholds_),
      wanted_(so_far.wanted_),
      listed_(so_far.listed_) {}

void Tally::Add(int64_t tiles, const Partial& partial) {
  tree_.Add(tiles, partial);
  for (int kind = 0; kind < kExtremumCount; ++kind) {
    thresholds_[kind] = std::max(thresholds_[kind], partial.extrema[kind].value);
  }
}

int64_t Tally::Reserve(int64_t available) {
  const int64_t taken = std::min(available, wanted_);
  wanted_ -= taken;
  return taken;
}

void Tally::List(std::span<const Element> mismatches) {
  listed_.insert(listed_.end(), mismatches.begin(), mismatches.end());
}

}  // namespace tensorcmp
