// The figures of a pair's rows so far, in fixed memory however long the rows are.
#pragma once

#include "kernels/reduce/logits.h"

namespace tensorcmp {

// It takes the tiles one at a time and in order, so chunks and threads change no figure.
class RowTally {
 public:
  explicit RowTally(const Logits& logits) : logits_(logits) {}

  // Adds the tiles of the next `count` elements, and their ScoresPerTile each.
  void Add(int64_t count, const TileRows* tiles, const Score* scores);
  RowSums Total() const;

 private:
  void AddEnd(const TileRows& tile, const Score* scores, TileEnd end, int count);
  void AddRows(const RowSums& rows);

  Logits logits_;
  int64_t added_ = 0;
  RowSums sums_;
  long double kl_ = 0, overlap_ = 0;  // A running sum of doubles would lose too much.

  // Of the row that has not ended.
  Softmaxes open_;
  std::array<std::array<Score, kMaxTopK>, 2> tops_{};
};

}  // namespace tensorcmp
