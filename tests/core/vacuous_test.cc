// Passes that would prove nothing, each beside its honest twin, on every backend.
#include "core/pass/fills.h"
#include "tests/core/model_fixture.h"
#include "tests/kernels/noise.h"

namespace tensorcmp {
namespace {

using enum DType;
using testing::ElementsAre;
using testing::IsEmpty;

class Vacuous : public ModelTest {
 protected:
  std::vector<int> Reasons(const Operands& operands, const std::string& options = "{}") {
    const v1::Summary summary = Check({operands}, options)[0];
    return {summary.reasons().begin(), summary.reasons().end()};
  }

  // Rows of very different sizes, rounded to i8. One has a scale that is `excess` times too large.
  Operands Channels(int64_t wrong_row, double excess) {
    constexpr int64_t kRows = 40, kColumns = 300;
    const auto size = [](int64_t row) { return std::ldexp(1, static_cast<int>(row % 9)); };
    const auto r = Fill(kRows * kColumns, [&](int64_t i) {
      return std::clamp(Normal() / 3, -1.0, 1.0) * size(i / kColumns);
    });
    const auto scales =
        Fill(kRows, [&](int64_t row) { return size(row) / 127 * (row == wrong_row ? excess : 1); });
    const auto q =
        Fill(kRows * kColumns, [&](int64_t i) { return std::round(r[i] / scales[i / kColumns]); });
    return {MakeData(kI8, q),
            MakeData(kF32, r),
            std::nullopt,
            {Scales{{1, kColumns}, MakeData(kF64, scales)}},
            {kRows, kColumns}};
  }

  static auto ExceedsData() { return ElementsAre(v1::REASON_TOLERANCE_EXCEEDS_DATA); }
};

TEST_P(Vacuous, ZerosFailAgainstSmallGradientsUnlessAtolIsChosen) {
  const auto r = Fill(500, [&](int64_t) { return 1e-6 * std::clamp(Normal(), -3.0, 3.0); });
  for (const DType type : {kF32, kBf16, kF16, kC64}) {
    const Data expected = MakeData(type == kC64 ? kC128 : kF64, r);
    const Operands zeros{MakeData(type, std::vector<double>(500)), expected};
    for (const char* options : {"{}", R"({"rule": "RULE_EITHER"})", R"({"rtol": 0.1})"}) {
      EXPECT_THAT(Reasons(zeros, options), ExceedsData());
      EXPECT_THAT(Reasons({MakeData(type, r), expected}, options), IsEmpty());
    }
    EXPECT_THAT(Reasons(zeros, R"({"atol": 1e-5})"), IsEmpty());
  }
}

TEST_P(Vacuous, ZerosFailUnderANarrowAccumulatorUnlessADataSetIsNamed) {
  const auto r = Fill(500, [&](int64_t) { return 30 * Normal(); });
  const Data bound = MakeData(kF64, std::vector<double>(500, 650));
  const Operands zeros{MakeData(kBf16, std::vector<double>(500)), MakeData(kF64, r), bound};
  const std::string rule = R"({"rule": "RULE_DOT_PRODUCT", "ks": 1024, )";
  const std::string narrow = rule + R"("accumulator": "DATA_TYPE_BF16"})";
  EXPECT_THAT(Reasons(zeros, narrow), ExceedsData());
  EXPECT_THAT(Reasons({MakeData(kBf16, r), zeros.expected, bound}, narrow), IsEmpty());
  EXPECT_THAT(Reasons(zeros, rule + R"("dataSet": 0})"), IsEmpty());
}

TEST_P(Vacuous, AnUncheckedElementMustStillBeFiniteIfExpectedFits) {
  const auto pair = [](double x, double r) {
    return Operands{MakeData(kF16, {x, 1}), MakeData(kF64, {r, 1}), MakeData(kF64, {9e4, 1})};
  };
  const std::string rule =
      R"({"rule": "RULE_DOT_PRODUCT", "ks": 8, "accumulator": "DATA_TYPE_F16")";
  EXPECT_THAT(Reasons(pair(kNan, 3), rule + "}"), ElementsAre(v1::REASON_MISMATCH));
  EXPECT_THAT(Reasons(pair(kInfinity, 7e4), rule + "}"), IsEmpty());
  EXPECT_THAT(Reasons(pair(kNan, 3), rule + R"(, "dataSet": 0})"), IsEmpty());
}

TEST_P(Vacuous, OneChannelsScaleCannotSwallowItsValues) {
  for (const int64_t row : {0, 17, 39}) {
    EXPECT_THAT(Reasons(Channels(row, 1)), IsEmpty());
    const v1::Summary wrong = Check({Channels(row, 300)}, "{}")[0];
    EXPECT_THAT(wrong.reasons(), ExceedsData());
    EXPECT_THAT(wrong.swallowed().index(), ElementsAre(row, 0));
  }
  EXPECT_THAT(Reasons(Channels(0, 300), R"({"steps": 1})"), IsEmpty());
}

TEST_P(Vacuous, NorCanOneBlockLateInATile) {
  constexpr int64_t kCount = 16'384, kBlock = 32, kWrong = 200;
  const auto values = Fill(kCount, [](int64_t i) { return i % 2 == 0 ? 3.0 : -2.0; });
  for (const DType type : {kI8, kF8e4m3fn, kF4e2m1x2}) {
    Operands operands{
        MakeData(type,
                 Fill(kCount, [&](int64_t i) { return i / kBlock == kWrong ? 0 : values[i]; })),
        MakeData(kF32, values),
        {},
        {},
        {kCount}};
    // These two set every extremum, so that only the block's step stands out.
    operands.expected.Set(0, -1e-3), operands.expected.Set(1, 2.5);
    const auto scales = Fill(kCount / kBlock, [](int64_t i) { return i == kWrong ? 1e5 : 1; });
    operands.scales[kActual] = {{kBlock}, MakeData(kF32, scales)};
    const v1::Summary summary = Check({operands}, R"({"maxMismatchFraction": 0.001})")[0];
    EXPECT_THAT(summary.reasons(), ExceedsData());
    EXPECT_THAT(summary.swallowed().index(), ElementsAre(kWrong * kBlock));
  }
}

TEST_P(Vacuous, FillsDoNotInflateAtolRms) {
  for (const double fill : {-1e4, -1e9, -3e38, -kInfinity}) {
    const auto pair = [&](double first, double second) {
      const std::vector<double> x = {first, second, -2, fill}, r = {2, fill, -2, fill};
      return Operands{MakeData(kF32, x), MakeData(kF32, r)}.Inline();
    };
    const v1::Summary honest = Answer(pair(2.1, fill), R"({"atolRms": 0.125})");
    EXPECT_EQ(honest.options().atol(), 0.25);
    EXPECT_EQ(honest.verdict(), v1::VERDICT_PASS);
    EXPECT_EQ(Answer(pair(0, fill), R"({"atolRms": 0.125})").mismatch_count(), 1);
    EXPECT_EQ(Answer(pair(2, 0), R"({"atolRms": 0.125})").mismatch_count(), 1);
  }
  // Values that do not dwarf the rest are data, and so are those that have no rest.
  for (const double other : {1e4, -1e4}) {
    const Data large = MakeData(kF32, {-1e4, other});
    EXPECT_EQ(Answer(Operands{large, large}.Inline(), R"({"atolRms": 1})").options().atol(), 1e4);
  }
}

TEST_P(Vacuous, TheWholeTallyIsTheSameInWhicheverBatchTheFirstFillComes) {
  constexpr int64_t kSpans = 6, kCount = kSpans * kTileElements;
  for (const DType type : {kBf16, kF64}) {
    for (const int64_t first_fill : {int64_t{0}, kCount / 2, kCount - 1, kCount}) {
      Operands pair = Noisy(type, type, kCount, 0.01);
      for (int64_t i = first_fill; i < kCount; i += 5000) {
        pair.actual.Set(i, -2e4), pair.expected.Set(i, -1e4);
      }
      Plan plan = PlanFor({{type, type}});
      plan.tolerance = {.base = 1};
      const auto span = [&](int64_t first, int64_t count) {
        const auto at = [&](const Data& data) {
          return reinterpret_cast<const std::byte*>(&data.bytes[SizeBytes(type, first)]);
        };
        return Span{nullptr, first, count, {at(pair.actual), at(pair.expected)}};
      };
      FillTallies lazy(plan, kCount, true), plain(plan, kCount, false);
      std::vector<Span> spans;
      plain.Queue(span(0, kCount), spans);
      for (int64_t i = 0; i < kSpans; ++i) {
        lazy.Queue(span(i * kTileElements, kTileElements), spans);
        if (i % 2 == 0) continue;
        ASSERT_OK(backend().Run(std::exchange(spans, {})));
        lazy.QueueAgain(spans);
        ASSERT_OK(backend().Run(std::exchange(spans, {})));
      }
      EXPECT_EQ(lazy.Totals().FillCount(kCount), (kCount - first_fill + 4999) / 5000);
      EXPECT_EQ(Fingerprint(lazy.whole()), Fingerprint(plain.whole())) << first_fill;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, Vacuous, testing::ValuesIn(BackendNames()), ParamName);

}  // namespace
}  // namespace tensorcmp
