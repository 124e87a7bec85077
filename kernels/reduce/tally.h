// One pair's results so far.
#pragma once

#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "kernels/reduce/partial.h"
#include "kernels/reduce/row_tally.h"

namespace tensorcmp {

// Merges partial results in the fixed tree, in memory logarithmic in their number.
class PartialTree {
 public:
  // Adds the next `tiles` tiles: a power of two that divides the number added so far.
  void Add(int64_t tiles, const Partial& partial);
  Partial Total() const;

 private:
  struct Subtree {
    int64_t tiles;
    Partial partial;
  };
  std::vector<Subtree> subtrees_;  // Largest first.
};

// Backends add to a tally in index order. It is not thread-safe.
class Tally {
 public:
  Tally(const Plan& plan, int64_t list_limit);
  // Goes on from where another has come to, under a plan that would have given the same so far.
  // Neither has logits.
  Tally(const Plan& plan, const Tally& so_far);

  const Plan& plan() const { return plan_; }
  // The extrema so far, which later elements must beat.
  const Thresholds& thresholds() const { return thresholds_; }
  // How many more mismatches are to be listed.
  int64_t wanted() const { return wanted_; }

  // Spares the backend the search for extrema. Those in the total then mean nothing.
  void ForgoExtrema() { thresholds_.fill(kInfinity); }

  void Add(int64_t tiles, const Partial& partial);
  Partial Total() const { return tree_.Total(); }

  // Null unless the plan has logits.
  RowTally* rows() const { return rows_.get(); }

  // Sets aside room for up to `available` more mismatches, and returns how many are to be listed.
  int64_t Reserve(int64_t available);
  void List(std::span<const Element> mismatches);
  // The mismatches listed since the last call.
  std::vector<Element> TakeListed() { return std::exchange(listed_, {}); }

 private:
  Plan plan_;
  PartialTree tree_;
  Thresholds thresholds_{};
  int64_t wanted_;
  std::vector<Element> listed_;
  std::unique_ptr<RowTally> rows_;
};

}  // namespace tensorcmp
