// The rule tosa, on every backend. tests/models/test_tosa.py holds it to Arm's verifier.
#include "core/options/tosa.h"

#include "tests/core/model_fixture.h"

namespace tensorcmp {
namespace {

using enum DType;
using testing::HasSubstr;

// An element whose share is above 1 fails. One of 0 passes, or is not finite.
struct TosaElement {
  double x, r, b, share;
};

class TosaRule : public ModelTest {
 protected:
  static std::string OptionsFor(const std::string& mode, const std::string& type,
                                const std::string& more = "") {
    return absl::StrCat(R"({"rule": "RULE_TOSA", "explain": true, "tosa": {"mode": ")", mode,
                        R"(", "dataType": ")", type, "\"", more, "}}");
  }

  // Hides each element among many that are exact, in the second tile.
  void Expect(const std::string& options, bool has_bound,
              const std::vector<TosaElement>& elements) {
    const DType type = TosaTypeOf(FromJson<v1::Options>(options).tosa())->type;
    const DType wide = IsFloat(type) ? kF64 : type;
    for (const auto& [x, r, b, share] : elements) {
      SCOPED_TRACE(absl::StrCat(options, ": ", x, " for ", r, " with ", b));
      const int64_t count = 8700, at = 8192 + Below(count - 8192);
      const auto with = [&](DType of, double value) {
        return MakeData(of, Fill(count, [&](int64_t i) { return i == at ? value : 1; }));
      };
      Operands operands{with(type, x), with(wide, r)};
      if (has_bound) operands.bound = with(wide, b);
      const v1::Summary summary = Answer(operands.Inline(), options);
      ASSERT_EQ(summary.verdict(), share > 1 ? v1::VERDICT_FAIL : v1::VERDICT_PASS)
          << summary.error().message();
      EXPECT_EQ(summary.mismatch_count(), share > 1);
      for (const auto& mismatch : summary.mismatches()) EXPECT_EQ(mismatch.flat_index(), at);
      if (share == 0 || !std::isfinite(x) || !std::isfinite(r)) continue;
      EXPECT_EQ(summary.worst().flat_index(), at);
      EXPECT_FLOAT_EQ(summary.worst().value(), share);
      if (!has_bound || std::isnan(b)) continue;
      EXPECT_EQ(summary.worst().bound(), b);
    }
  }
};

constexpr double kFails = kInfinity;

TEST_P(TosaRule, UlpsHaveTwoSidesAndKnowTheEndsOfEachType) {
  const std::string ulps = R"(, "ulpInfo": {"ulp": 2, "ulpLower": 1})";
  Expect(OptionsFor("ULP", "FP16", ulps), false,
         {{-1026, -1024, 0, 1},
          {-1027, -1024, 0, 1.5},
          {1022, 1024, 0, 2},
          {0, 3e-5, 0, 0},
          {kInfinity, 65500, 0, 0},
          {kInfinity, 65000, 0, kFails},
          {kNan, kNan, 0, 0},
          {1, kNan, 0, kFails},
          {0x1p-24, 0, 0, kFails}});
  Expect(OptionsFor("ULP", "FP8E4M3", ulps), false, {{kNan, 440, 0, 0}, {0, 0x1p-7, 0, 4}});
  Expect(OptionsFor("ULP", "FP4E2M1", ulps), false, {{6, 100, 0, 0}, {4, kNan, 0, 0}});
  Expect(OptionsFor("EXACT", "FP32"), false, {{0, 1e-40, 0, 0}, {1, 1 + 1e-12, 0, kFails}});
  const std::string relative = R"(": {"max": 8, "scale": 0.5, "ulpBound": 2})";
  Expect(OptionsFor("MAX_RELATIVE", "BF16", R"(, "maxRelativeInfo)" + relative), false,
         {{5, 2, 0, 0.75}, {1048, 1024, 0, 6}});
  Expect(OptionsFor("MAX_RELATIVE", "FP8E5M2", R"(, "maxRelativeInfo)" + relative), false,
         {{16, 12, 0, 0.5}, {24, 12, 0, 1.5}});
  const std::string many_ulps = R"(, "maxRelativeInfo": {"max": 3, "ulpBound": 8388608})";
  Expect(OptionsFor("MAX_RELATIVE", "FP32", many_ulps), false, {{7, 1, 0, 2}});
  Expect(OptionsFor("MAX_RELATIVE", "FP8E5M2", many_ulps), false, {{4, 1, 0, 0.75}});
  Expect(OptionsFor("RELATIVE", "BF16", R"(, "relativeInfo)" + relative), false,
         {{5, 2, 0, 0.75}, {1048, 1024, 0, 1.5}});
}

TEST_P(TosaRule, BoundsAreReadForEachElement) {
  Expect(OptionsFor("PRECOMPUTED", "FP32"), true,
         {{3, 1, 4, 0.5},
          {6, 1, 4, 1.25},
          {kNan, 1, kInfinity, 0},
          {0, 0, -1, kFails},
          {kNan, kNan, -1, 0},
          {1, 1, kNan, kFails}});
  Expect(OptionsFor("ABS_ERROR", "FP16", R"(, "absErrorInfo": {"baseBound": 1})"), true,
         {{1027, 1024, 3, 0.75}, {1019, 1024, 3, 1.25}});
  Expect(OptionsFor("FROM_BLOCK", "BF16"), true, {{100.5, 100, 0.25, 1}, {101, 100, 0.25, 2}});
  Expect(OptionsFor("FP_SPECIAL", "FP32"), true,
         {{5, 1e9, 1, 0}, {-5, 5, 1, kFails}, {kNan, 5, kNan, 0}, {kInfinity, 5, 1, kFails}});
  Expect(OptionsFor("RESCALE_INEXACT", "INT8"), true,
         {{-3, -4, 0, 0.5}, {1, -4, 0, 1.5}, {5, 6, 4, kFails}});
}

TEST_P(TosaRule, ProductsAllowForPartialOnesOutOfRange) {
  const std::string options =
      OptionsFor("REDUCE_PRODUCT", "FP16", R"(, "reduceProductInfo": {"n": 1})");
  Expect(options, false, {{1025, 1024, 0, 2}});
  Expect(options, true,
         {{1.25, 1, 1e30, 0.5},
          {1.25, 1, 4, 512},
          {kInfinity, 1, 7e4, 0},
          {kInfinity, 1, 6e4, kFails},
          {-kInfinity, 1, 7e4, kFails},
          {kNan, 1, 7e4, kFails},
          {kNan, 1, 4e7, 0},
          {0, 1, 4e7, 0},
          {0, 1, 3e7, 2},
          {1, 1, 0.5, kFails}});
}

TEST_P(TosaRule, DotProductsTakeTheirLimitsFromTheTest) {
  const auto options = [](const std::string& more) {
    return OptionsFor("DOT_PRODUCT", "FP16",
                      R"(, "dotProductInfo": {"s": 3, "ksb": 2)" + more + "}");
  };
  Expect(options(""), true, {{1027, 1024, 1024, 1.5}});
  Expect(options(R"(, "absBound": 12)"), true, {{1027, 1024, 1024, 0.5}});
  const Operands spread = DotProducts(kF16, kF16, 0, 0.5), biased = DotProducts(kF16, kF16, 0.5, 0);
  EXPECT_THAT(Answer(spread.Inline(), options("")).reasons(), testing::IsEmpty());
  EXPECT_THAT(Answer(spread.Inline(), options(R"(, "varianceErrorBound": 0.2)")).reasons(),
              testing::ElementsAre(v1::REASON_VARIANCE));
  EXPECT_THAT(Answer(biased.Inline(), options("")).reasons(),
              testing::ElementsAre(v1::REASON_BIAS));
}

TEST_P(TosaRule, MaskedElementsDoNotCount) {
  v1::Pair pair =
      Operands{MakeData(kF32, {1, 9, 0}), MakeData(kF64, {1, 1, 0}), MakeData(kF64, {0, -1, -1})}
          .Inline();
  *pair.mutable_mask() = MakeData(kBool, {1, 0, 1}).Inline();
  const v1::Summary summary = Answer(pair, OptionsFor("PRECOMPUTED", "FP32"));
  EXPECT_EQ(summary.mismatch_count(), 1);
  EXPECT_EQ(summary.worst().flat_index(), 2);
}

TEST_P(TosaRule, OperandsMustFitTheCheck) {
  const Data one = MakeData(kF32, {1});
  const auto error = [&](const Operands& operands, const std::string& options) {
    return Answer(operands.Inline(), options).error().message();
  };
  EXPECT_THAT(error({one, one}, OptionsFor("EXACT", "FP16")), HasSubstr("needs an actual of f16"));
  EXPECT_THAT(error({one, one}, OptionsFor("ABS_ERROR", "FP32")), HasSubstr("needs a bound"));
  EXPECT_THAT(error({one, one, one}, OptionsFor("ULP", "FP32")), HasSubstr("uses no bound"));
  EXPECT_THAT(CheckOptions(FromJson<v1::Options>(
                               OptionsFor("ULP", "FP32", R"(, "ulpInfo": {"ulp": "Infinity"})")))
                  .status(),
              IsInvalid("ulp is inf"));
}

INSTANTIATE_TEST_SUITE_P(, TosaRule, testing::ValuesIn(BackendNames()), ParamName);

}  // namespace
}  // namespace tensorcmp
