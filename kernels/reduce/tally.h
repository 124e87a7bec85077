// A tally is one reduction's running result for one pair. Backends add to it.
#pragma once

#include <span>
#include <vector>

#include "kernels/reduce/reductions.h"

namespace tensorcmp {

class Tally {
 public:
  virtual ~Tally() = default;

  const Plan& plan() const { return plan_; }
  int reduction() const { return reduction_; }
  bool is_metrics() const { return reduction_ == ReductionId<Partial>(); }
  const AnyParams& params() const { return params_; }
  int tile_bytes() const { return tile_bytes_; }

  // Takes the results of the tiles that hold `count` elements from `first` on, `tile_bytes` each.
  virtual void AddTiles(int64_t first, int64_t count, const std::byte* results) = 0;
  // An ordered tally gets its tiles in index order, from one thread. Any other gets them in pieces
  // of kPieceElements, in any order and on several threads at once.
  virtual bool is_ordered() const { return true; }

 protected:
  Tally(const Plan& plan, int reduction, size_t tile_bytes, const AnyParams& params = {})
      : plan_(plan),
        reduction_(reduction),
        tile_bytes_(static_cast<int>(tile_bytes)),
        params_(params) {}
  Tally(const Tally&) = default;
  Tally& operator=(const Tally&) = default;

 private:
  Plan plan_;
  int reduction_, tile_bytes_;
  AnyParams params_;
};

inline constexpr int kPieceElements = 8 * kTileElements;

// Merges states in one fixed binary tree, in memory that is logarithmic in their number.
template <class State>
class MergeTree {
 public:
  // Adds the next `tiles` tiles: a power of two that divides the number added so far.
  void Add(int64_t tiles, const State& state) {
    Subtree subtree{tiles, state};
    for (; !subtrees_.empty() && subtrees_.back().tiles == subtree.tiles; subtrees_.pop_back()) {
      subtree = {2 * subtree.tiles, Merge(subtrees_.back().state, subtree.state)};
    }
    subtrees_.push_back(subtree);
  }

  State Total() const {
    if (subtrees_.size() == 1) return subtrees_[0].state;
    State total{};
    for (size_t i = subtrees_.size(); i > 0; --i) total = Merge(subtrees_[i - 1].state, total);
    return total;
  }

 private:
  struct Subtree {
    int64_t tiles;
    State state;
  };
  std::vector<Subtree> subtrees_;  // The largest comes first.
};

// This is the usual tally, whose total depends on neither chunks nor threads.
template <class State>
class TreeTally : public Tally {
 public:
  explicit TreeTally(const Plan& plan, const AnyParams& params = {})
      : Tally(plan, ReductionId<State>(), sizeof(TileResult<State>), params) {}

  void AddTiles(int64_t /*first*/, int64_t count, const std::byte* results) override {
    const auto* tiles = reinterpret_cast<const TileResult<State>*>(results);
    for (const auto& tile : std::span(tiles, TileCount(count))) tree_.Add(1, tile.state);
  }
  State Total() const { return tree_.Total(); }

 protected:
  MergeTree<State> tree_;
};

}  // namespace tensorcmp
