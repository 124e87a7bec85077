// The baseline rule, on every backend. Its errors are held to those of two plain comparisons.
#include "tests/core/model_fixture.h"

namespace tensorcmp {
namespace {

using enum DType;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr const char* kByMaxAbs = R"(, "baselineMetric": "BASELINE_METRIC_MAX_ABS")";

class Baseline : public ModelTest {
 protected:
  v1::Summary Judge(const Operands& operands, const std::optional<Data>& baseline,
                    const std::string& more = "") {
    v1::Pair pair = operands.Inline();
    if (baseline) *pair.mutable_baseline() = baseline->Inline();
    return Answer(pair, R"({"rule": "RULE_BASELINE")" + more + "}");
  }

  v1::Summary Judge(const std::vector<double>& actual, const std::vector<double>& expected,
                    const std::vector<double>& baseline, const std::string& more = "") {
    return Judge({MakeData(kF32, actual), MakeData(kF32, expected)}, MakeData(kF32, baseline),
                 more);
  }
};

TEST_P(Baseline, BothErrorsAreThoseOfPlainComparisons) {
  for (const auto& [own, other, wide] : {std::tuple{kBf16, kBf16, kF32},
                                         {kF16, kF32, kF64},
                                         {kI8, kI4x2, kI32},
                                         {kC64, kC64, kC128}}) {
    const auto r = Fill(20'001, [&](int64_t) { return 2.5 * Normal(); });
    const auto near = [&](int64_t i) { return r[i] + Normal() / 9; };
    const Operands actual{MakeData(own, Fill(20'001, near)), MakeData(wide, r)};
    const Operands good{MakeData(other, Fill(20'001, near)), actual.expected};
    const std::vector<v1::Summary> plain = Check({actual, good}, "{}");

    const v1::Summary largest = Judge(actual, good.actual, kByMaxAbs);
    EXPECT_EQ(largest.mismatch_count(), 0);
    EXPECT_EQ(largest.max_abs().flat_index(), plain[0].max_abs().flat_index());
    EXPECT_EQ(largest.baseline().actual_error(), plain[0].max_abs().value());
    EXPECT_EQ(largest.baseline().baseline_error(), plain[1].max_abs().value());
    const v1::BaselineFigures l2 =
        Judge(actual, good.actual, R"(, "baselineMetric": "BASELINE_METRIC_RELATIVE_L2")")
            .baseline();
    EXPECT_NEAR(l2.actual_error() / plain[0].metrics().relative_l2(), 1, 1e-11);
    EXPECT_NEAR(l2.baseline_error() / plain[1].metrics().relative_l2(), 1, 1e-11);
  }
}

TEST_P(Baseline, TheLimitItselfPasses) {
  const std::string atol = absl::StrCat(kByMaxAbs, R"(, "atol": 0.25)");
  const v1::Summary at = Judge({8, 10.25}, {8, 9}, {8.5, 9}, atol);
  EXPECT_EQ(at.verdict(), v1::VERDICT_PASS);
  EXPECT_EQ(at.baseline().error_limit(), 1.25);
  const v1::Summary over = Judge({8, 10.251}, {8, 9}, {8.5, 9}, atol);
  EXPECT_THAT(over.reasons(), ElementsAre(v1::REASON_BASELINE));
  EXPECT_EQ(over.mismatch_count(), 0);
  EXPECT_EQ(Judge({8, 10.251}, {8, 9}, {8.5, 9}, R"(, "factor": 3)").verdict(), v1::VERDICT_PASS);
}

TEST_P(Baseline, TheReportNamesItsDefaults) {
  const v1::Options options = Judge({1}, {1}, {1}).options();
  EXPECT_EQ(options.baseline_metric(), v1::BASELINE_METRIC_BOTH);
  EXPECT_EQ(options.factor(), 2);
  EXPECT_FALSE(options.has_atol());
}

TEST_P(Baseline, BothMetricsAreHeldAndTheNearerIsReported) {
  const auto r = Fill(1000, [](int64_t i) { return i == 0 ? 4096 : 1; });
  const auto off_by = [&](double first, double second, double rest) {
    return Fill(1000, [&](int64_t i) { return r[i] + (i == 0 ? first : i == 1 ? second : rest); });
  };
  const v1::Summary zeroed = Judge(off_by(0, -1, -1), r, off_by(1, 0, 0));
  EXPECT_THAT(zeroed.reasons(), ElementsAre(v1::REASON_BASELINE));
  EXPECT_EQ(zeroed.baseline().metric(), v1::BASELINE_METRIC_RELATIVE_L2);
  EXPECT_EQ(zeroed.baseline().actual_error(), zeroed.metrics().relative_l2());
  const v1::Summary one = Judge(off_by(0, 0.5, 0), r, off_by(0, 0, 0.125));
  EXPECT_THAT(one.reasons(), ElementsAre(v1::REASON_BASELINE));
  EXPECT_EQ(one.baseline().metric(), v1::BASELINE_METRIC_MAX_ABS);
  EXPECT_EQ(one.baseline().error_limit(), 0.25);
  EXPECT_THAT(Judge(off_by(0, 0.25, -0.125), r, off_by(0, 0, 0.125)).reasons(), testing::IsEmpty());
}

TEST_P(Baseline, NoFixedToleranceIsAdded) {
  const std::vector<double> r = {1e-6, -2e-6}, good = {1.01e-6, -2e-6};
  EXPECT_EQ(Judge({0, 0}, r, good).verdict(), v1::VERDICT_FAIL);
  EXPECT_EQ(Judge({0, 0}, r, good, R"(, "atol": 1e-5)").verdict(), v1::VERDICT_PASS);
  // A baseline that happens to be exact still allows a rounding.
  EXPECT_EQ(Judge({1 + 0x1p-23, 3}, {1, 3}, {1, 3}).verdict(), v1::VERDICT_PASS);
  EXPECT_EQ(Judge({1 + 0x1p-20, 3}, {1, 3}, {1, 3}).verdict(), v1::VERDICT_FAIL);
}

TEST_P(Baseline, FillsSetNoLimitAndAreStillHeld) {
  for (const double fill : {-1e4, -1e9, -3e38}) {
    const auto judge = [&](const std::vector<double>& x, const char* more = "") {
      return Judge({MakeData(kBf16, x), MakeData(kF32, {1.001, 2, 3, fill})},
                   MakeData(kBf16, {1.001, 2, 3, fill}), more);
    };
    const v1::Summary honest = judge({1, 2, 3, fill});
    EXPECT_EQ(honest.verdict(), v1::VERDICT_PASS);
    EXPECT_EQ(honest.baseline().fill_count(), 1);
    EXPECT_EQ(judge({0, 0, 0, fill}, kByMaxAbs).baseline().actual_error(), 3);
    for (const auto& x : {std::vector<double>{0, 0, 0, fill},
                          {1, 2, 3, 0},
                          {1, 2, fill, fill},
                          {1, 2, 3, fill / 2}}) {
      EXPECT_THAT(judge(x).reasons(), ElementsAre(v1::REASON_BASELINE)) << fill;
    }
  }
}

TEST_P(Baseline, WithNoFinitePairThereIsNoLimit) {
  const v1::Summary summary = Judge({kInfinity}, {kInfinity}, {kInfinity});
  EXPECT_EQ(summary.verdict(), v1::VERDICT_PASS);
  EXPECT_FALSE(summary.has_baseline());
}

TEST_P(Baseline, OnlyPairsThatAreNotFiniteMismatch) {
  const v1::Summary summary = Judge({kNan, 2, kInfinity}, {1, 2, kInfinity}, {1, 2, kInfinity});
  EXPECT_THAT(summary.reasons(), ElementsAre(v1::REASON_MISMATCH));
  EXPECT_EQ(summary.mismatch_count(), 1);
  EXPECT_EQ(Judge({kNan, 2}, {kNan, 2}, {kNan, 2}, R"(, "equalNan": true)").verdict(),
            v1::VERDICT_PASS);
}

TEST_P(Baseline, OneThatWouldAllowAnythingIsAnError) {
  const auto expect_error = [](const v1::Summary& summary, const char* text) {
    EXPECT_EQ(summary.verdict(), v1::VERDICT_ERROR);
    EXPECT_EQ(summary.error().reason(), v1::ERROR_REASON_BASELINE);
    EXPECT_THAT(summary.error().message(), HasSubstr(text));
  };
  expect_error(Judge({1, 2}, {1, 2}, {1, kInfinity}), "no known-good run");
  expect_error(Judge({1, 2}, {1, 2}, {kNan, 2}), "no known-good run");
  expect_error(
      Judge({5, 5}, {0, 0}, {1, 0}, R"(, "baselineMetric": "BASELINE_METRIC_RELATIVE_L2")"),
      "would allow anything");
  expect_error(Judge({1, 2}, {1, 2}, {1, 2, 3}), "shape");
  expect_error(Judge({MakeData(kF32, {1}), MakeData(kF32, {1})}, std::nullopt), "baseline");
  expect_error(Judge({0, 0}, {1, 2}, {0.4, 0.9}), "so far from expected");
  expect_error(Judge({0, 0, -1e9}, {1, 2, -1e9}, {0, 0, -1e9}), "so far from expected");
  EXPECT_EQ(Judge({1e-9}, {0}, {1e-9}, R"(, "atol": 1e-8)").verdict(), v1::VERDICT_PASS);
  EXPECT_THAT(Judge({0, 0}, {1, 2}, {0.9, 1.8}, R"(, "factor": 20)").warnings(),
              ElementsAre(v1::WARNING_BASELINE_IS_FAR));
}

INSTANTIATE_TEST_SUITE_P(, Baseline, testing::ValuesIn(BackendNames()), ParamName);

}  // namespace
}  // namespace tensorcmp
