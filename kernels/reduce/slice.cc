#include "kernels/reduce/slice.h"

#include <algorithm>
#include <bit>

namespace tensorcmp {

Span PartOf(const Span& span, int64_t skip, int64_t count) {
  Span part = span;
  part.first += skip;
  part.count = std::min(count, span.count - skip);
  for (int role = 0; role < kRoleCount; ++role) {
    part.data[role] += span.tally->plan().types.Bytes(role, skip);
  }
  return part;
}

void CutIntoSlices(const Span& span, int64_t max_tiles, std::vector<Span>& slices) {
  const OperandTypes& types = span.tally->plan().types;
  for (Span rest = span; rest.count > 0;) {
    const uint64_t position = (rest.first / kTileElements) | max_tiles;
    const uint64_t tiles = std::min(uint64_t{1} << std::countr_zero(position),
                                    std::bit_floor<uint64_t>(TileCount(rest.count)));
    Span& slice = slices.emplace_back(rest);
    slice.count = std::min(rest.count, static_cast<int64_t>(tiles) * kTileElements);
    rest.first += slice.count;
    rest.count -= slice.count;
    for (int role = 0; role < kRoleCount; ++role) rest.data[role] += types.Bytes(role, slice.count);
  }
}

}  // namespace tensorcmp
