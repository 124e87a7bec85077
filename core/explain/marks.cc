#include "core/explain/marks.h"

#include <numeric>

#include "base/splitmix.h"

namespace tensorcmp {

Marks::Marks(int64_t first, int count, const uint64_t* words)
    : first_(first), count_(count), word_count_((count + 63) / 64), words_(words) {
  before_[0] = 0;
  for (int i = 0; i < word_count_; ++i) before_[i + 1] = before_[i] + CountBits(words[i]);
}

int Marks::Select(int rank) const {
  const auto word = std::upper_bound(&before_[0], &before_[word_count_], rank) - &before_[0] - 1;
  uint64_t bits = words_[word];
  for (int skip = rank - before_[word]; skip > 0; --skip) bits &= bits - 1;
  return static_cast<int>(word) * 64 + std::countr_zero(bits);
}

void MarkSample::Offer(const Marks& marks) {
  const int64_t total = marks.total();
  const uint64_t random = SplitMix64(marks.first());
  // Steps of the golden ratio spread any number of picks evenly.
  auto step = static_cast<int64_t>(static_cast<double>(total) * 0.618);
  while (std::gcd(step, total) != 1) ++step;
  for (int64_t pick = 0; pick < total; ++pick) {
    const double key =
        (static_cast<double>(pick) + ToUnitInterval(random)) / static_cast<double>(total);
    if (kept_.size() == kSize && key > kept_.top().first) return;
    const int64_t rank = (static_cast<int64_t>(random % total) + pick * step) % total;
    kept_.emplace(key, marks.first() + marks.Select(static_cast<int>(rank)));
    if (kept_.size() > kSize) kept_.pop();
  }
}

std::vector<int64_t> MarkSample::Take() {
  std::vector<int64_t> indices(kept_.size());
  for (; !kept_.empty(); kept_.pop()) indices[kept_.size() - 1] = kept_.top().second;
  return indices;
}

}  // namespace tensorcmp
