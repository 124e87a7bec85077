#include "kernels/reduce/row_tally.h"

#include <algorithm>

namespace tensorcmp {
namespace {

// Measures both from the largest scores of the two together.
Softmaxes Join(const Softmaxes& first, const Softmaxes& second) {
  Softmaxes both{.lost = std::max(first.lost, second.lost),
                 .is_broken = first.is_broken || second.is_broken};
  for (const Role side : kSides) {
    both.largest[side] = std::max(first.largest[side], second.largest[side]);
  }
  for (const Softmaxes& part : {first, second}) {
    const double b = part.largest[kActual] - both.largest[kActual];
    const double a = part.largest[kExpected] - both.largest[kExpected], weight = Weight(a);
    both.weights[kActual] += Weight(b) * part.weights[kActual];
    both.weights[kExpected] += weight * part.weights[kExpected];
    if (weight > 0 && part.largest[kActual] > -kInfinity) {
      both.gaps += weight * (part.gaps + (a - b) * part.weights[kExpected]);
    }
  }
  return both;
}

}  // namespace

void RowTally::AddTiles(int64_t /*first*/, int64_t count, const std::byte* results) {
  for (; count > 0; count -= kTileElements, results += tile_bytes()) {
    const auto& tile = *reinterpret_cast<const TileRows*>(results);
    const RowCuts cuts(logits_.row_length, added_,
                       static_cast<int>(std::min<int64_t>(count, kTileElements)));
    AddEnd(tile, kHead, cuts.head);
    AddRows(tile.inner);
    added_ += cuts.inner_rows * logits_.row_length;
    if (cuts.tail > 0) AddEnd(tile, kTail, cuts.tail);
  }
}

void RowTally::AddEnd(const TileRows& tile, TileEnd end, int count) {
  const int top_k = logits_.top_k;
  const bool starts_row = added_ % logits_.row_length == 0;
  open_ = starts_row ? tile.ends[end] : Join(open_, tile.ends[end]);
  for (const Role side : kSides) {
    const Score* own = tile.tops() + TopsAt(top_k, end, side);
    if (starts_row) {
      std::copy_n(own, top_k, tops_[side].begin());
    } else if (!open_.is_broken && Beats(own[0], tops_[side][top_k - 1])) {
      const std::array<Score, kMaxTopK> earlier = tops_[side];
      for (int i = 0, taken = 0; i < top_k; ++i) {
        tops_[side][i] = Beats(*own, earlier[taken]) ? *own++ : earlier[taken++];
      }
    }
  }
  added_ += count;
  if (added_ % logits_.row_length != 0) return;
  AddRows(JudgeRow(added_ / logits_.row_length - 1, open_,
                   CompareTops(tops_[kActual].data(), tops_[kExpected].data(), top_k)));
}

void RowTally::AddRows(const RowSums& rows) {
  sums_ = Merge(sums_, rows);
  kl_ += rows.kl, overlap_ += rows.overlap;
}

RowSums RowTally::Total() const {
  RowSums total = sums_;
  total.kl = static_cast<double>(kl_), total.overlap = static_cast<double>(overlap_);
  return total;
}

}  // namespace tensorcmp
