#include "kernels/reduce/subtree.h"

namespace tensorcmp {
namespace {

Sums TreeSums(std::span<const Partial> parts) {
  if (parts.size() == 1) return parts[0].sums;
  Sums sums = TreeSums(parts.first(parts.size() / 2));
  const Sums later = TreeSums(parts.last(parts.size() / 2));
  for (int i = 0; i < kSumCount; ++i) sums[i] += later[i];
  return sums;
}

}  // namespace

// Only the sums depend on the tree's shape, and only the winning extrema need to be copied.
Partial MergeSubtree(std::span<const Partial> parts) {
  if (parts.size() == 1) return parts[0];
  Partial total = parts[0];
  std::array<const Extremum*, kExtremumCount> best{};
  for (int kind = 0; kind < kExtremumCount; ++kind) best[kind] = &parts[0].extrema[kind];
  bool has_ranges = total.ranges != Ranges{};
  for (const Partial& part : parts.subspan(1)) {
    has_ranges |= part.ranges != Ranges{};
    total.needs_new_sums |= part.needs_new_sums;
    total.steps = MergeSteps(total.steps, part.steps);
    for (int i = 0; i < kCountCount; ++i) total.counts[i] += part.counts[i];
    for (int kind = 0; kind < kExtremumCount; ++kind) {
      const Extremum& own = part.extrema[kind];
      if (Beats(own.value, own.element.index, best[kind]->value, best[kind]->element.index))
        best[kind] = &own;
    }
  }
  const size_t half = parts.size() / 2;
  if (has_ranges) return Merge(MergeSubtree(parts.first(half)), MergeSubtree(parts.last(half)));
  total.sums = TreeSums(parts);
  for (int kind = 0; kind < kExtremumCount; ++kind) total.extrema[kind] = *best[kind];
  return total;
}

}  // namespace tensorcmp
