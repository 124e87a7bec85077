// Properties of a backend that hold for any data. tests/core checks the figures themselves.
#include <xmmintrin.h>

#include <ranges>
#include <thread>

#include "kernels/reduce/slice.h"
#include "tests/kernels/noise.h"
#include "tests/support/backends.h"

namespace tensorcmp {
namespace {

class Engine : public BackendTest {
 protected:
  std::vector<uint64_t> RunWhole(const NoisyPair& pair) {
    MetricsTally tally(ClosePlan(), 100);
    EXPECT_EQ(backend().Run({{pair.Whole(tally)}}), absl::OkStatus());
    return Fingerprint(tally);
  }
};

TEST_P(Engine, GivesTheSameBitsForAnySpansThreadsAndAlignment) {
  for (unsigned seed = 0; seed < 4; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const auto below = [&](int64_t limit) { return static_cast<int64_t>(random() % limit); };
    const int64_t count = int64_t{20} * kTileElements + below(int64_t{30} * kTileElements);
    NoisyPair pair(count, seed, 4e-6);
    for (int i = 0; i < 20; ++i) pair.actual[below(count)] = std::nanf("");

    MetricsTally tally(ClosePlan(), 100);
    const std::unique_ptr<Backend> other = MakeBackend(1 + static_cast<int>(seed));
    ByRole<std::vector<std::byte>> copies;
    ByRole<const std::byte*> moved{};
    for (const Role role : {kActual, kExpected}) {
      const int64_t shift = 1 + below(63);
      copies[role].resize(shift + count * 4);
      moved[role] = static_cast<std::byte*>(
          std::memcpy(&copies[role][shift], pair.Whole(tally).data[role], count * 4));
    }
    std::vector<Span> batch;
    for (int64_t first = 0; first < count;) {
      const int64_t size = std::min(count - first, (1 + below(11)) * kTileElements);
      batch.push_back(
          {&tally, first, size, {moved[kActual] + first * 4, moved[kExpected] + first * 4}});
      first += size;
      if (first < count && below(2) == 0) continue;
      ASSERT_OK(other->Run(std::exchange(batch, {})));
    }
    EXPECT_EQ(Fingerprint(tally), RunWhole(pair));
  }
}

// One thread takes a batch of this size in longer slices than it takes its spans in.
TEST_P(Engine, GivesTheSameBitsInLongSlices) {
  const NoisyPair pair(int64_t{261} * kTileElements + kTail, 1, 2e-6);
  const std::unique_ptr<Backend> lone = MakeBackend(1);
  MetricsTally whole(ClosePlan(), 100), pieces(ClosePlan(), 100);
  ASSERT_OK(lone->Run({{pair.Whole(whole)}}));
  for (const Span& span : CutIntoSlices({{pair.Whole(pieces)}}, [](const Span&) { return 64; })) {
    ASSERT_OK(lone->Run({{span}}));
  }
  EXPECT_EQ(Fingerprint(whole), Fingerprint(pieces));
}

// Returns a view that has the values in row-major order, and whose axes lie in `memory` in this
// order, the outermost first.
StridedArray Permuted(const std::vector<float>& values, std::span<const int64_t> shape,
                      std::span<const int> order, std::vector<float>& memory) {
  std::vector<int64_t> strides(shape.size());
  int64_t stride = 4;
  for (const int axis : std::views::reverse(order))
    strides[axis] = std::exchange(stride, stride * shape[axis]);
  memory.resize(values.size());
  const Layout layout = Layout::Of(4, shape, strides);
  for (int64_t i = 0; i < std::ssize(values); ++i) memory[layout.OffsetOf(i) / 4] = values[i];
  return {reinterpret_cast<const std::byte*>(memory.data()), layout};
}

// The shapes have short rows, rows that collide in a cache, and rows that are cut into windows,
// evenly or not.
TEST_P(Engine, GivesAPermutedViewTheBitsOfADenseCopy) {
  const bool is_slow = GetParam() == "cuda";
  for (const auto& shape : std::vector<std::array<int64_t, 3>>{
           {3, 501, 67}, {2, 150, 1024}, {2, 19, 32'768}, {2, 18, 70'001}, {41, 3, 9000}}) {
    const int64_t count = shape[0] * shape[1] * shape[2];
    if (is_slow && count > 400'000) continue;
    SCOPED_TRACE(shape[2]);
    NoisyPair pair(count, 1, 5e-7);
    // These tie for every extremum, and the first in memory is not the first by index.
    for (const int64_t i : {shape[2] - 1, shape[2], count - 1})
      pair.actual[i] = -50, pair.expected[i] = 0x1p-40;
    const std::vector<uint64_t> dense = RunWhole(pair);
    std::array<std::vector<float>, 3> memory;
    const StridedArray actual = Permuted(pair.actual, shape, {{0, 2, 1}}, memory[0]),
                       alike = Permuted(pair.expected, shape, {{0, 2, 1}}, memory[1]),
                       unlike = Permuted(pair.expected, shape, {{2, 1, 0}}, memory[2]);
    for (const StridedArray* expected :
         std::array<const StridedArray*, 3>{nullptr, &alike, &unlike}) {
      MetricsTally tally(ClosePlan(), 100);
      Span whole = pair.Whole(tally);
      whole.data[kActual] = actual.origin, whole.strided = {&actual, expected};
      if (expected != nullptr) whole.data[kExpected] = expected->origin;
      constexpr int64_t kCut = int64_t{11} * kTileElements;
      ASSERT_OK(backend().Run({{PartOf(whole, 0, kCut)}}));
      ASSERT_OK(backend().Run({{PartOf(whole, kCut, count - kCut)}}));
      EXPECT_EQ(Fingerprint(tally), dense);
    }
  }
}

TEST_P(Engine, KeepsThePairsOfOneBatchApart) {
  std::vector<NoisyPair> pairs;
  std::vector<MetricsTally> tallies;
  while (tallies.size() < 30) tallies.emplace_back(ClosePlan(), 100);
  std::vector<Span> batch(tallies.size());
  for (unsigned i = 0; i < tallies.size(); ++i) {
    batch[i] = pairs.emplace_back(1 + 1500 * i, i, 1.0 / (1 + i * i)).Whole(tallies[i]);
  }
  ASSERT_OK(backend().Run(batch));
  for (size_t i = 0; i < pairs.size(); ++i) EXPECT_EQ(Fingerprint(tallies[i]), RunWhole(pairs[i]));
}

TEST_P(Engine, SpansThatShareOnlyExpectedKeepTheirOwnActuals) {
  const NoisyPair near(int64_t{11} * kTileElements + 5, 1, 1e-5);
  NoisyPair far = near;
  for (float& value : far.actual) value *= 2;
  MetricsTally of_near(ClosePlan(), 100), of_far(ClosePlan(), 100), again(ClosePlan(), 100);
  std::vector<Span> batch = {near.Whole(of_near), near.Whole(again), near.Whole(of_far)};
  batch.back().data[kActual] = far.Whole(of_far).data[kActual];
  ASSERT_OK(backend().Run(batch));
  EXPECT_EQ(Fingerprint(of_near), RunWhole(near));
  EXPECT_EQ(Fingerprint(again), RunWhole(near));
  EXPECT_EQ(Fingerprint(of_far), RunWhole(far));
}

// A diagnosis samples each piece by itself, so other pieces would give other findings.
TEST_P(Engine, AnUnorderedTallyGetsTheSamePiecesOnEveryBackend) {
  struct Pieces final : Tally {
    Pieces() : Tally(ClosePlan(), ReductionId<ErrorScan>(), sizeof(TileResult<ErrorScan>)) {}
    bool is_ordered() const override { return false; }
    void AddTiles(int64_t first, int64_t count, const std::byte* /*results*/) override {
      counts.at(first / kPieceElements) += count == kPieceElements ? 1 : count * count;
    }
    std::array<int64_t, 3> counts{};
  } pieces;
  constexpr int64_t kTail = int64_t{6} * kTileElements + 1;
  const NoisyPair pair(int64_t{2} * kPieceElements + kTail, 1, 1e-5);
  ASSERT_OK(backend().Run({{pair.Whole(pieces)}}));
  EXPECT_THAT(pieces.counts, testing::ElementsAre(1, 1, kTail * kTail));
}

TEST_P(Engine, ServesSeveralThreadsAtOnce) {
  const std::vector<NoisyPair> pairs = {{70'000, 1, 1e-3}, {90'000, 2, 1e-5}, {80'000, 3, 0}};
  std::vector<std::vector<uint64_t>> results(pairs.size());
  std::vector<std::thread> threads(pairs.size());
  for (size_t i = 0; i < pairs.size(); ++i)
    threads[i] = std::thread([&, i] { results[i] = RunWhole(pairs[i]); });
  for (std::thread& thread : threads) thread.join();
  for (size_t i = 0; i < pairs.size(); ++i) EXPECT_EQ(results[i], RunWhole(pairs[i]));
}

TEST_P(Engine, CountsIndicesBeyond32Bits) {
  NoisyPair pair(20'000, 1, 0);
  pair.actual[17'000] += 1;
  MetricsTally tally(ClosePlan(), 10);
  Span span = pair.Whole(tally);
  span.first = int64_t{5} << 32;
  ASSERT_OK(backend().Run({{span}}));
  EXPECT_EQ(tally.Total().extrema[kMaxAbs].element.index, span.first + 17'000);
  EXPECT_EQ(tally.TakeListed().at(0).index, span.first + 17'000);
}

TEST_P(Engine, SeesSubnormalsOnAThreadThatFlushesThem) {
  NoisyPair pair(1, 0, 0);
  pair.actual = {1e-45F};
  pair.expected = {0};
  MetricsTally tally(ClosePlan(), 0);
  constexpr unsigned kFlushToZero = 0x8040;
  const unsigned saved = _mm_getcsr();
  // An emulated GPU computes on this thread, and a real one does not care.
  if (GetParam() != "cuda") _mm_setcsr(saved | kFlushToZero);
  const absl::Status status = backend().Run({{pair.Whole(tally)}});
  _mm_setcsr(saved);
  ASSERT_OK(status);
  EXPECT_EQ(tally.Total().extrema[kMaxAbs].value, 0x1p-149);
}

INSTANTIATE_TEST_SUITE_P(, Engine, testing::ValuesIn(BackendNames()), ParamName);

}  // namespace
}  // namespace tensorcmp
