// The metrics' tally also lists mismatches, and keeps the extrema so far to save the loops work.
#pragma once

#include <algorithm>
#include <utility>

#include "kernels/reduce/tally.h"

namespace tensorcmp {

class MetricsTally final : public TreeTally<Partial> {
 public:
  MetricsTally(const Plan& plan, int64_t list_limit) : TreeTally(plan), wanted_(list_limit) {
    if (!plan.has_worst) thresholds_[kWorst] = kInfinity;
  }
  // Continues from another tally, under a plan that would have given the same results so far.
  MetricsTally(const Plan& plan, const MetricsTally& so_far)
      : TreeTally(plan),
        thresholds_(so_far.thresholds_),
        wanted_(so_far.wanted_),
        listed_(so_far.listed_) {
    tree_ = so_far.tree_;
  }

  // Later elements must beat these to be extrema.
  const Thresholds& thresholds() const { return thresholds_; }
  // Spares the backend the search for extrema. Those in the total then mean nothing.
  void SkipExtrema() { thresholds_.fill(kInfinity); }

  // Adds a slice whose tiles the backend has already merged.
  void AddSlice(int64_t count, const Partial& partial) {
    tree_.Add(TileCount(count), partial);
    for (int kind = 0; kind < kExtremumCount; ++kind) {
      thresholds_[kind] = std::max(thresholds_[kind], partial.extrema[kind].value);
    }
  }

  // Returns how many more mismatches are to be listed.
  int64_t wanted() const { return wanted_; }
  // Sets aside room for up to `available` more mismatches, and returns how many are to be listed.
  int64_t Reserve(int64_t available) {
    const int64_t taken = std::min(available, wanted_);
    wanted_ -= taken;
    return taken;
  }
  void List(std::span<const Element> more) {
    listed_.insert(listed_.end(), more.begin(), more.end());
  }
  // Returns the mismatches that were listed since the last call.
  std::vector<Element> TakeListed() { return std::exchange(listed_, {}); }

 private:
  Thresholds thresholds_{};
  int64_t wanted_;
  std::vector<Element> listed_;
};

}  // namespace tensorcmp
