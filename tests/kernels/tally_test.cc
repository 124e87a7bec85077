#include "kernels/reduce/tally.h"

#include "kernels/reduce/slice.h"
#include "kernels/reduce/subtree.h"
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

// The parts' sums round differently in any other order, and their extrema and steps often tie.
TEST(MergeSubtree, GivesTheBitsOfAMergeTree) {
  std::mt19937 random(1);
  std::normal_distribution<double> normal;
  const auto below = [&](int limit) { return static_cast<int64_t>(random() % limit); };
  const auto tying = [&] { return static_cast<double>(below(4)); };
  for (int round = 0; round < 100; ++round) {
    std::vector<Partial> parts(1 << below(8));
    MetricsTally one_by_one(ClosePlan(), 0), at_once(ClosePlan(), 0);
    for (Partial& part : parts) {
      for (double& sum : part.sums) sum = normal(random);
      for (int64_t& count : part.counts) count = below(9);
      for (Extremum& extremum : part.extrema) extremum = {tying(), {below(1000), {random()}}};
      part.steps = {normal(random), tying(), below(1000)}, part.needs_new_sums = below(50) == 0;
      if (below(100) == 0) part.ranges[below(kQuantityCount)] = 1;
      one_by_one.AddSlice(kTileElements, part);
    }
    at_once.AddSlice(std::ssize(parts) * kTileElements, MergeSubtree(parts));
    EXPECT_EQ(Fingerprint(at_once), Fingerprint(one_by_one));
    const auto rest = [](const Partial& p) {
      return std::tuple(p.counts, p.ranges, p.needs_new_sums, p.steps.resolved, p.steps.swallowing,
                        p.steps.swallowed_index);
    };
    EXPECT_EQ(rest(at_once.Total()), rest(one_by_one.Total()));
  }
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
