#include "kernels/reduce/slice.h"

#include <algorithm>
#include <bit>

namespace tensorcmp {

Span PartOf(Span span, int64_t skipped, int64_t count) {
  for (int role = 0; role < kRoleCount && skipped > 0; ++role) {
    if (span.strided[role] == nullptr)
      span.data[role] += span.tally->plan().types.Bytes(role, skipped);
  }
  span.first += skipped, span.count = count;
  return span;
}

bool ShareOperand(const Span& a, const Span& b, int role) {
  return a.data[role] == b.data[role] && a.first == b.first && a.count == b.count &&
         a.memory[role].gpu == b.memory[role].gpu && a.strided[role] == b.strided[role] &&
         a.tally->plan().types.Bytes(role, a.count) == b.tally->plan().types.Bytes(role, b.count);
}

std::vector<Span> CutIntoSlices(std::span<const Span> spans,
                                absl::FunctionRef<int64_t(const Span&)> max_tiles) {
  std::vector<Span> slices;
  slices.reserve(spans.size());
  while (!spans.empty()) {
    const Span& lead = spans.front();
    int64_t most = max_tiles(lead);
    bool in_subtrees = lead.tally->is_metrics();
    size_t sharing = 1;
    for (; sharing < spans.size() && ShareOperand(lead, spans[sharing]); ++sharing) {
      most = std::min(most, max_tiles(spans[sharing]));
      in_subtrees |= spans[sharing].tally->is_metrics();
    }
    for (int64_t skip = 0, tiles = 0; skip < lead.count; skip += tiles * kTileElements) {
      const uint64_t position = (lead.first + skip) / kTileElements | most;
      tiles = int64_t{1} << std::countr_zero(position);
      while (in_subtrees && tiles > TileCount(lead.count - skip)) tiles /= 2;
      const int64_t count = std::min(lead.count - skip, tiles * kTileElements);
      for (const Span& span : spans.first(sharing)) slices.push_back(PartOf(span, skip, count));
    }
    spans = spans.subspan(sharing);
  }
  return slices;
}

}  // namespace tensorcmp
