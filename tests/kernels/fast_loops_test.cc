// Holds the fast loops to a plain loop in long double, on data that is hard for their short cuts.
// It is here, and not with the model's tests, so that it also runs on the code for older cards.
#include <deque>
#include <random>

#include "absl/strings/str_cat.h"
#include "kernels/element/encode.h"
#include "kernels/reduce/slice.h"
#include "tests/support/backends.h"

namespace tensorcmp {
namespace {

using enum DType;
using Random = std::mt19937_64;

struct Stored {
  Plan plan;
  std::array<std::vector<std::byte>, 2> bytes;

  // An integer type takes 20 times the value, around its middle.
  void Append(Role side, double value) {
    const TypeInfo& info = Info(plan.types.of[side]);
    const int middle = info.kind == Kind::kSigned ? 0 : 128;
    const uint64_t bits = IsFloat(info.type)
                              ? RoundToFloat(info, value)
                              : std::lrint(std::fmin(std::fmax(20 * value, -128), 127)) + middle;
    for (int at = 0; at < info.bits; at += 8)
      bytes[side].push_back(static_cast<std::byte>(bits >> at));
  }
  Span Whole(Tally& tally) const {
    return {&tally,
            0,
            CountIn(plan.types.of[kActual], std::ssize(bytes[kActual])),
            {bytes[kActual].data(), bytes[kExpected].data()}};
  }
};

struct DataKind {
  const char* name;
  // It gets a normal variable, a relative error of about a unit in the last place, and the index.
  std::array<double, 2> (*draw)(double value, double error, int64_t i);
};

constexpr auto kDataKinds = std::to_array<DataKind>({
    {"ties",
     [](double v, double e, int64_t) {
       v += std::copysign(1, v);
       return std::array{v * (1 + e / 4), v};
     }},
    {"late records",
     [](double v, double e, int64_t i) {
       v += std::copysign(1, v);
       return std::array{v * (1 + e * (i % 2999 == 2998 ? 3 : 0.2)), v};
     }},
    {"truncated", [](double v, double e, int64_t) { return std::array{v * (1 - std::abs(e)), v}; }},
    {"rectified", [](double v, double e,
                     int64_t) { return std::array{std::max(v + e, 0.0), std::max(v, 0.0)}; }},
    {"cancelling", [](double v, double e, int64_t) { return std::array{v + e, v}; }},
    {"tiny",
     [](double v, double e, int64_t) { return std::array{v * (1 + e) * 1e-37, v * 1e-37}; }},
    {"subnormal halves",
     [](double v, double e, int64_t) { return std::array{v * (1 + e) * 3e-5, v * 3e-5}; }},
    {"huge",
     [](double v, double e, int64_t i) {
       v = std::ldexp(v, i % 2 == 0 ? 100 : 12);
       return std::array{v * (1 + e), v};
     }},
    {"faint actual",
     [](double v, double e, int64_t i) {
       return std::array{i / kTileElements == 1 ? e * 1e-3 : v, v};
     }},
    {"apart",
     [](double v, double e, int64_t i) {
       return i % 2 == 0 ? std::array{v * 9e3, e / 99} : std::array{e / 99, v * 50};
     }},
});

class FastLoops : public BackendTest {
 protected:
  static void ExpectRight(const Stored& pair, MetricsTally& tally) {
    const Span span = pair.Whole(tally);
    std::array<long double, kSumTerm> sums{}, sizes{};
    std::array<Extremum, kExtremumCount> extrema;
    int64_t mismatches = 0;
    for (int64_t i = 0; i < span.count; ++i) {
      const Values v = Decode(pair.plan.types, LoadElement(pair.plan.types, span.data, 0, i));
      mismatches += Judge(pair.plan, v).mismatch;
      if (!IsFinite(v)) continue;
      const long double x = v.x, r = v.r, d = v.d;
      const long double terms[] = {std::abs(d), d, d * d, x, r, x * x, r * r, x * r};
      for (int sum = 0; sum < kSumTerm; ++sum)
        sums[sum] += terms[sum], sizes[sum] += std::abs(terms[sum]);
      for (int kind = 0; kind < kExtremumCount; ++kind) {
        const double value = Quotient(ExtremumFraction<false>(kind, pair.plan, v));
        if (value > extrema[kind].value) extrema[kind] = {value, {i}};
      }
    }
    const Partial got = tally.Total();
    EXPECT_EQ(got.counts[kMismatches], mismatches);
    for (int sum = 0; sum < kSumTerm; ++sum)
      EXPECT_LE(std::abs(got.sums[sum] - sums[sum]), 1e-11 * sizes[sum]) << sum;
    for (int kind = 0; kind < kExtremumCount; ++kind) {
      EXPECT_EQ(got.extrema[kind].value, extrema[kind].value) << kind;
      EXPECT_EQ(got.extrema[kind].element.index, extrema[kind].element.index) << kind;
    }
  }

  // The GPU seeds even these small pairs, and often from a later tile.
  std::unique_ptr<Backend> MakeSeededBackend() const {
    if (GetParam() != "cuda") return MakeBackend();
    return MakeCudaBackend(0, Claim::kAllNow, {.tiles_per_sample = 1, .small_tiles = 0}).value();
  }
};

TEST_P(FastLoops, GiveExactExtremaAndAccurateSums) {
  const std::unique_ptr<Backend> seeded = MakeSeededBackend();
  Random random(1);
  std::normal_distribution<double> normal;
  for (const auto& [actual, expected] : {std::pair{kF32, kF32},
                                         {kBf16, kBf16},
                                         {kF16, kF16},
                                         {kBf16, kF32},
                                         {kF8e4m3fn, kF32},
                                         {kF8e4m3fn, kF8e4m3fn},
                                         {kF8e5m2, kF8e5m2},
                                         {kI8, kI8},
                                         {kU8, kU8}}) {
    const double unit = IsFloat(actual) ? std::ldexp(1, -Info(actual).fraction_bits) : 0.04;
    const Tolerance tolerances[] = {{.base = unit / 8, .slope = unit},
                                    {.floor = unit, .slope = unit / 2},
                                    {.slope = 1.5, .per_ulp = true},
                                    {.base = 2}};
    for (const DataKind& kind : kDataKinds) {
      if (kIsSanitized && random() % 4 != 0) continue;
      const size_t rule = random() % std::size(tolerances);
      SCOPED_TRACE(absl::StrCat(Info(actual).name, " and ", Info(expected).name, ", ", kind.name,
                                ", rule ", rule));
      Stored pair{PlanFor({{actual, expected}})};
      pair.plan.tolerance = tolerances[rule], pair.plan.has_worst = true;
      for (int64_t i = 0; i < int64_t{2} * kTileElements + 2500; ++i) {
        const auto [x, r] = kind.draw(normal(random), unit * normal(random), i);
        pair.Append(kActual, x), pair.Append(kExpected, r);
      }
      MetricsTally tally(pair.plan, 0);
      ASSERT_OK(seeded->Run({{pair.Whole(tally)}}));
      ExpectRight(pair, tally);
    }
  }
}

// A tile that has met one pair of codes must still notice any other that beats it.
TEST_P(FastLoops, NoticeARecordThatIsOneCodeFromTheLast) {
  Random random(2);
  for (const DType type : {kF8e4m3fn, kF8e5m2, kI8, kU8, kBf16, kF16}) {
    SCOPED_TRACE(Info(type).name);
    constexpr int kCases = 60, kLater = 2048;  // No step is longer.
    const int64_t size = SizeBytes(type);
    std::vector<Stored> pairs(kCases, {PlanFor({{type, type}})});
    std::vector<MetricsTally> tallies;
    for (Stored& pair : pairs) {
      pair.plan.tolerance = {.base = 0.01, .slope = random() % 2 == 0 ? 0.2 : 0},
      pair.plan.has_worst = true;
      const uint64_t r = random(), x = random() % 4 == 0 ? random() : r + random() % 5 - 2;
      for (const Role side : kSides) {
        const uint64_t first = side == kActual ? x : r, second = first + random() % 3 - 1;
        pair.bytes[side].resize((kLater + 1) * size);
        std::memcpy(&pair.bytes[side][size], &first, size);
        std::memcpy(&pair.bytes[side][kLater * size], &second, size);
      }
      tallies.emplace_back(pair.plan, 0);
    }
    std::vector<Span> spans(kCases);
    for (int i = 0; i < kCases; ++i) spans[i] = pairs[i].Whole(tallies[i]);
    ASSERT_OK(backend().Run(spans));
    for (int i = 0; i < kCases; ++i) ExpectRight(pairs[i], tallies[i]);
  }
}

// Most records raise several extrema at once, so one test of a screen could hide another's fault.
// Here, earlier elements have left only one limit within reach, and it is just below the item.
TEST_P(FastLoops, NoticeAnItemJustBeyondOneLimit) {
  Random random(3);
  for (const DType type : {kBf16, kF16}) {
    constexpr int kCases = 600, kTolerance = kExtremumCount;
    std::deque<Stored> pairs;
    std::deque<MetricsTally> tallies;
    std::vector<Span> spans;
    std::vector<double> wanted;
    while (std::ssize(spans) < kCases) {
      const int limit = static_cast<int>(spans.size() % (kTolerance + 1));
      Stored pair{PlanFor({{type, type}})};
      const uint64_t r = random(),
                     x = r + (random() >> random() % 64) % 4096 + random() % 2 * 0x8000;
      for (const Role side : kSides) {
        const uint64_t bits = side == kActual ? x : r;
        pair.bytes[side] = {static_cast<std::byte>(bits), static_cast<std::byte>(bits >> 8)};
      }
      const Values v = Decode(pair.plan.types, {0, {x & 0xFFFF, r & 0xFFFF}});
      if (!IsFinite(v) || v.d == 0 || v.r == 0) continue;
      const double below = 1 - std::ldexp(1, -8 - static_cast<int>(random() % 12));
      // The base takes none, some or all of the allowance.
      const double allowance = std::abs(v.d) * (limit == kTolerance ? below : 3);
      const double base = allowance * static_cast<double>(random() % 4) / 3;
      pair.plan.tolerance = {.base = base,
                             .slope = std::max(allowance - base, 0.0) / std::abs(v.r)};
      pair.plan.has_worst = true;
      Partial earlier;
      for (Extremum& extremum : earlier.extrema) extremum.value = kInfinity;
      wanted.push_back(0);
      if (limit != kTolerance) {
        wanted.back() = Quotient(ExtremumFraction<false>(limit, pair.plan, v));
        earlier.extrema[limit].value = wanted.back() * below;
      }
      tallies.emplace_back(pair.plan, 0).AddSlice(kTileElements, earlier);
      spans.push_back(pairs.emplace_back(std::move(pair)).Whole(tallies.back()));
      spans.back().first = kTileElements;
    }
    ASSERT_OK(backend().Run(spans));
    for (int i = 0; i < kCases; ++i) {
      SCOPED_TRACE(absl::StrCat(Info(type).name, ", case ", i));
      const int limit = i % (kTolerance + 1);
      const Partial total = tallies[i].Total();
      EXPECT_EQ(total.counts[kMismatches], limit == kTolerance);
      if (limit != kTolerance) {
        EXPECT_EQ(total.extrema[limit].value, wanted[i]);
      }
    }
  }
}

// The first pass meets every pair of codes. In the others, a whole tile holds one pair, which takes
// each sum of integers as near as it gets to overflowing.
TEST_P(FastLoops, TakeEveryPairOfBytesAndTheLargestSums) {
  for (const DType type : {kF8e4m3fn, kF8e5m2, kI8}) {
    const auto check = [&](int64_t count, const auto& codes_at) {
      Stored pair{PlanFor({{type, type}})};
      pair.plan.tolerance = {.base = 0.01, .slope = 0.2}, pair.plan.has_worst = true;
      for (int64_t i = 0; i < count; ++i) {
        const std::array<int64_t, 2> codes = codes_at(i);
        for (const Role side : kSides)
          pair.bytes[side].push_back(static_cast<std::byte>(codes[side]));
      }
      MetricsTally tally(pair.plan, 0);
      ASSERT_OK(backend().Run({{pair.Whole(tally)}}));
      ExpectRight(pair, tally);
    };
    SCOPED_TRACE(Info(type).name);
    // Few enough pairs differ for each to be judged by itself.
    const int64_t gap = GetParam() == "cuda" || kIsSanitized ? 1 : 8;
    check(gap << 16, [&](int64_t i) {
      return i % gap == 0 ? std::array{i / gap, i / gap >> 8} : std::array<int64_t, 2>{9, 9};
    });
    for (const int64_t x : {0x47, 0x7B, 0x7E, 0xC7}) {
      for (const int64_t r : {0x47, 0x7A, 0xFB}) {
        check(kTileElements, [&](int64_t) { return std::array{x, r}; });
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, FastLoops, testing::ValuesIn(BackendNames()), ParamName);

}  // namespace
}  // namespace tensorcmp
