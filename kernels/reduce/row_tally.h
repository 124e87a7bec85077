// The tally of logits joins the parts of rows, in fixed memory however long the rows are.
#pragma once

#include "kernels/reduce/tally.h"

namespace tensorcmp {

// It takes the tiles one at a time and in order, so chunks and threads change no figure.
class RowTally final : public Tally {
 public:
  explicit RowTally(const Plan& plan)
      : Tally(plan, ReductionId<TileRows>(), TileRows::Bytes(plan.logits.top_k)),
        logits_(plan.logits) {}

  void AddTiles(int64_t first, int64_t count, const std::byte* results) override;
  RowSums Total() const;

 private:
  void AddEnd(const TileRows& tile, TileEnd end, int count);
  void AddRows(const RowSums& rows);

  Logits logits_;
  int64_t added_ = 0;
  RowSums sums_;
  long double kl_ = 0, overlap_ = 0;  // A running sum of doubles would lose too much.

  // These belong to the row that has not ended.
  Softmaxes open_;
  std::array<std::array<Score, kMaxTopK>, 2> tops_{};
};

}  // namespace tensorcmp
