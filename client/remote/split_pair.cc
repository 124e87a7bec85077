#include "client/remote/split_pair.h"

#include <bit>

#include "core/limits.h"
#include "core/summary/summary.h"
#include "core/wire/partial.h"

namespace tensorcmp {
namespace {

// A part has between half of this and all of it.
constexpr int64_t kPartBytes = 64 << 20;

class PartSource final : public Source {
 public:
  PartSource(std::shared_ptr<const Source> whole, int64_t first)
      : whole_(std::move(whole)), first_(first) {}

  absl::StatusOr<Bytes> Read(int64_t first, int64_t count) const override {
    return whole_->Read(first_ + first, count);
  }

 private:
  std::shared_ptr<const Source> whole_;
  int64_t first_;
};

bool HasPlainOperands(const TensorPair& pair) {
  return !pair.baseline && !pair.mask &&
         std::ranges::all_of(pair.operands(), [](const Tensor* tensor) {
           return tensor == nullptr ||
                  (tensor->quantization == nullptr && tensor->source->is_mappable() &&
                   tensor->source->memory().is_host());
         });
}

}  // namespace

std::optional<SplitPair> SplitPair::Of(const Job& job, const CheckedOptions& options,
                                       std::deque<TensorPair>& parts) {
  const TensorPair& whole = *job.pair;
  if (whole.ComparedBytes() < kLeastSplitBytes || !HasPlainOperands(whole)) return std::nullopt;
  SplitPair split;
  OperandOpener opener({});
  const OpenPair pair(std::make_shared<const v1::Pair>(job.Header()), job.Sources(), opener,
                      options, split.head_);
  const v1::Options& in_force = pair.plan.in_force;
  if (split.head_.verdict() != v1::VERDICT_UNSPECIFIED || NeedsRms(in_force, false) ||
      in_force.logits() || ListLimit(in_force) > kMismatchesPerMessage) {
    return std::nullopt;
  }
  split.job_ = job, split.plan_ = pair.plan, split.first_part_ = parts.size();
  // Each part is a whole subtree of the tiles, so the sums come out the same to the bit.
  const int64_t count = pair.element_count, tile_bytes = whole.ComparedBytes() / TileCount(count);
  split.part_elements_ =
      static_cast<int64_t>(std::bit_floor<uint64_t>(kPartBytes / tile_bytes)) * kTileElements;
  for (int64_t first = 0; first < count; first += split.part_elements_) {
    TensorPair& part = parts.emplace_back(whole);
    for (int role = 0; role < kLoopRoles; ++role) {
      if (!part.tensor(role)) continue;
      part.tensor(role)->shape = {std::min(split.part_elements_, count - first)};
      part.tensor(role)->source = std::make_shared<PartSource>(part.tensor(role)->source, first);
    }
  }
  return split;
}

std::optional<v1::Summary> SplitPair::Join(const Results& answers) const {
  const Dims& shape = job_.pair->expected->shape;
  v1::Summary summary = head_;
  MergeTree<Partial> tree;
  size_t part = first_part_;
  for (int64_t first = 0; first < CountOf(shape); first += part_elements_) {
    const std::shared_ptr<const v1::Summary> answer = answers.summary(part++);
    const std::optional<Partial> partial = FromWire(answer->partial(), first);
    if (!partial) return std::nullopt;
    tree.Add(1, *partial);
    summary.set_backend(answer->backend());
    for (const v1::Element& mismatch : answer->mismatches()) {
      if (summary.mismatches_size() == ListLimit(plan_.in_force)) break;
      v1::Element& moved = *summary.add_mismatches() = mismatch;
      moved.set_flat_index(first + mismatch.flat_index());
      const Dims index = CoordinatesOf(moved.flat_index(), shape);
      moved.mutable_index()->Assign(index.begin(), index.end());
    }
  }
  for (int role = 0; role < plan_.plan.types.count; ++role)
    SetRoute(summary, role, v1::ROUTE_STREAM);
  Summarize(plan_, tree.Total(), CountOf(shape), summary);
  return summary;
}

}  // namespace tensorcmp
