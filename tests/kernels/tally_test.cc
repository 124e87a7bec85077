#include "kernels/reduce/tally.h"

#include "kernels/reduce/slice.h"
#include "tests/kernels/noise.h"
#include "tests/support/backends.h"

namespace tensorcmp {
namespace {

Partial WithSum(double sum) {
  Partial partial;
  partial.sums[kSumD] = sum;
  return partial;
}

TEST(MergeTree, KeepsSmallTermsThatARunningSumWouldLose) {
  MergeTree<Partial> tree;
  tree.Add(1, WithSum(1));
  for (int i = 1; i < 4096; ++i) tree.Add(1, WithSum(0x1p-54));
  EXPECT_EQ(tree.Total().sums[kSumD], 1 + 4092 * 0x1p-54);
}

TEST(Merge, GivesATieToTheLowerIndexInEitherOrder) {
  Partial early, late;
  early.extrema[kMaxAbs] = {2, {5}};
  late.extrema[kMaxAbs] = {2, {9}};
  EXPECT_EQ(Merge(early, late).extrema[kMaxAbs].element.index, 5);
  EXPECT_EQ(Merge(late, early).extrema[kMaxAbs].element.index, 5);
  EXPECT_EQ(Merge(Partial{}, late).extrema[kMaxAbs].element.index, 9);
}

TEST(CutIntoSlices, MakesAlignedPowersOfTwo) {
  MetricsTally tally(ClosePlan(), 0);
  const NoisyPair pair(int64_t{27} * kTileElements + 1, 0, 0);
  Span span = pair.Whole(tally);
  span.first = int64_t{3} * kTileElements;
  const auto slices = CutIntoSlices({&span, 1}, [](const Span& /*span*/) { return 8; });
  std::vector<int64_t> tiles(slices.size());
  std::ranges::transform(slices, tiles.begin(), [](const Span& s) { return TileCount(s.count); });
  EXPECT_THAT(tiles, testing::ElementsAre(1, 4, 8, 8, 4, 2, 1));
  EXPECT_EQ(slices.back().count, 1);
  EXPECT_EQ(slices.back().data[kActual], reinterpret_cast<const std::byte*>(&pair.actual.back()));
}

}  // namespace
}  // namespace tensorcmp
