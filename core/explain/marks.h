// Marks holds one piece's marked elements, and MarkSample a fair sample from all pieces.
#pragma once

#include <algorithm>
#include <bit>
#include <queue>
#include <vector>

#include "kernels/reduce/tally.h"

namespace tensorcmp {

// Positions count from the piece's start.
class Marks {
 public:
  Marks(int64_t first, int count, const uint64_t* words);

  int64_t first() const { return first_; }
  int count() const { return count_; }
  int total() const { return before_[word_count_]; }

  // Returns how many marks there are before a position, which may be `count`.
  int Rank(int position) const {
    if (position % 64 == 0) return before_[position / 64];
    return before_[position / 64] + CountBits(words_[position / 64] << (64 - position % 64));
  }
  // Returns the position of the mark that has this rank.
  int Select(int rank) const;
  // Returns the 64 bits from a position on.
  uint64_t WordAt(int position) const {
    const int word = position / 64, shift = position % 64;
    const bool has_more = shift > 0 && word + 1 < word_count_;
    return words_[word] >> shift | (has_more ? words_[word + 1] << (64 - shift) : 0);
  }

 private:
  // Without an instruction for it, std::popcount is a call.
  static int CountBits(uint64_t bits) {
    bits -= bits >> 1 & 0x5555'5555'5555'5555;
    bits = (bits & 0x3333'3333'3333'3333) + (bits >> 2 & 0x3333'3333'3333'3333);
    return static_cast<int>(
        ((bits + (bits >> 4)) & 0x0F0F'0F0F'0F0F'0F0F) * 0x0101'0101'0101'0101 >> 56);
  }

  int64_t first_;
  int count_, word_count_;
  const uint64_t* words_;
  std::array<int, kPieceElements / 64 + 1> before_;
};

// Each mark gets a key that depends on its piece alone, and the lowest keys are kept. So the order
// in which pieces come makes no difference.
class MarkSample {
 public:
  void Offer(const Marks& marks);
  // Returns flat indices. Any leading part of them is a fair sample too.
  std::vector<int64_t> Take();

 private:
  static constexpr size_t kSize = 512;

  std::priority_queue<std::pair<double, int64_t>> kept_;
};

}  // namespace tensorcmp
