#include <cstdlib>
#include <numeric>

#include "bench/preparer.h"
#include "kernels/workers.h"

namespace tensorcmp::bench {
namespace {

class CpuPreparer final : public Preparer {
 public:
  Memory memory() const override { return {}; }

  absl::StatusOr<std::shared_ptr<std::byte>> Allocate(int64_t size_bytes) const override {
    void* block = std::aligned_alloc(128, size_bytes);
    if (block == nullptr) return absl::UnavailableError("there is too little host memory");
    return std::shared_ptr<std::byte>(static_cast<std::byte*>(std::memset(block, 0, size_bytes)),
                                      std::free);
  }

  absl::Status Fill(const Recipe& recipe) const override {
    constexpr int64_t kTaskElements = 1 << 16;
    Workers(0).ForEach((recipe.count + kTaskElements - 1) / kTaskElements, [&](size_t task) {
      const int64_t first = static_cast<int64_t>(task) * kTaskElements;
      const int64_t end = std::min(first + kTaskElements, recipe.count);
      for (int64_t i = first; i < end; ++i) WriteElement(recipe, i);
    });
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<Partial>> Compare(
      std::span<const ReferencePair> pairs, std::span<const ReferencePiece> pieces) const override {
    std::vector<Partial> partials(pieces.size());
    Workers(0).ForEach(pieces.size(), [&](size_t i) {
      const auto compare =
          pairs[pieces[i].pair].plan.is_general ? ComparePiece<true> : ComparePiece<false>;
      partials[i] = compare(pairs.data(), pieces[i]);
    });
    return partials;
  }

  absl::StatusOr<uint32_t> SumWords(const uint32_t* words, int64_t count) const override {
    return std::accumulate(words, words + count, uint32_t{0});
  }
};

}  // namespace

const Preparer& HostPreparer() {
  static const CpuPreparer preparer;
  return preparer;
}

}  // namespace tensorcmp::bench
