// The verdict-only pass and the full one must always agree.
#include "core/pass/verdict.h"

#include "core/options/rules.h"
#include "kernels/reduce/slice.h"
#include "tests/core/model_fixture.h"

namespace tensorcmp {
namespace {

using enum DType;

constexpr std::array kRules = {"{}",
                               R"({"atol": 0, "rtol": 0.3})",
                               R"({"atol": 2, "rtol": 0, "equalNan": true})",
                               R"({"rule": "RULE_EITHER", "atol": 0.3, "rtol": 0.02})",
                               R"({"rule": "RULE_ULP", "ulps": 3})",
                               R"({"rule": "RULE_EXACT"})"};

class VerdictOnly : public ModelTest {
 protected:
  bool is_cuda() const { return GetParam() == "cuda"; }

  bool PassesAlone(const v1::Pair& pair, const std::string& options) {
    OperandOpener opener({});
    v1::Summary summary;
    VerdictRun run(backend());
    return run.Add(std::make_shared<OpenPair>(
               std::make_shared<v1::Pair>(pair), LocalSources{}, opener,
               CheckOptions(FromJson<v1::Options>(options)).value(), summary)) &&
           run.Finish();
  }

  // Returns the verdict.
  bool ExpectAgreement(const Operands& operands, const std::string& options) {
    const v1::Pair pair = operands.Inline();
    const v1::Summary full = Answer(pair, options);
    EXPECT_EQ(PassesAlone(pair, options), full.verdict() == v1::VERDICT_PASS)
        << options << full.ShortDebugString();
    EXPECT_NE(full.verdict(), v1::VERDICT_ERROR);
    ++outcomes_[full.verdict() == v1::VERDICT_PASS];
    return full.verdict() == v1::VERDICT_PASS;
  }

  static Plan PlanOf(DType actual, DType expected, const std::string& options) {
    Plan plan =
        MakePlan(CheckOptions(FromJson<v1::Options>(options)).value(), {{actual, expected}})->plan;
    plan.is_verdict_only = true;
    return plan;
  }

  static bool Mismatches(const Plan& plan, uint64_t x, uint64_t r) {
    return Judge(plan, Decode(plan.types, {0, {x, r}})).mismatch;
  }

  // Each pair of codes that mismatches must be noticed by itself, and none of the others.
  void ExpectEachJudged(const Plan& plan, const std::vector<std::array<uint64_t, 2>>& codes) {
    std::array<std::vector<uint64_t>, 2> good, bad;
    for (const auto& [x, r] : codes) {
      auto& sides = Mismatches(plan, x, r) ? bad : good;
      sides[kActual].push_back(x), sides[kExpected].push_back(r);
    }
    const size_t singles = bad[kActual].size();
    std::array<Data, 2> data;
    for (const Role side : kSides) {
      bad[side].insert(bad[side].end(), good[side].begin(), good[side].end());
      data[side] = MakeBits(plan.types.of[side], bad[side]);
    }
    std::vector<MetricsTally> tallies(singles + 1, MetricsTally(plan, 0));
    std::vector<Span> spans;
    for (size_t i = 0; i <= singles; ++i) {
      tallies[i].SkipExtrema();
      Span& span =
          spans.emplace_back(Span{&tallies[i], 0, i < singles ? 1 : std::ssize(good[kActual])});
      for (const Role side : kSides) {
        span.data[side] = reinterpret_cast<const std::byte*>(data[side].bytes.data()) +
                          plan.types.Bytes(side, static_cast<int64_t>(i));
      }
    }
    ASSERT_OK(backend().Run(spans));
    for (size_t i = 0; i <= singles; ++i) {
      ASSERT_EQ(tallies[i].Total().counts[kMismatches] > 0, i < singles)
          << bad[kActual][i] << " and " << bad[kExpected][i];
    }
    outcomes_[0] += singles, outcomes_[1] += good[kActual].size();
  }

  void TearDown() override {
    EXPECT_TRUE(IsSkipped() || (outcomes_[0] > 0 && outcomes_[1] > 0));
    ModelTest::TearDown();
  }

 private:
  std::array<size_t, 2> outcomes_{};
};

// An emulated GPU is too slow for that many tensors. It takes every pair that matches, and the
// mismatches next to those.
TEST_P(VerdictOnly, AgreeOnEveryPairOfBytes) {
  for (const DType type : {kF8e4m3fn, kF8e5m2, kI8, kU8, kBool}) {
    for (const char* options : kRules) {
      SCOPED_TRACE(absl::StrCat(Info(type).name, options));
      const Plan plan = PlanOf(type, type, options);
      std::vector<std::array<uint64_t, 2>> codes;
      for (uint64_t r = 0; r < 256; r += kIsSanitized ? 51 : 1) {
        for (uint64_t x = 0; x < 256; ++x) {
          const auto matches = [&](uint64_t code) { return !Mismatches(plan, code % 256, r); };
          if (!is_cuda() || matches(x) || matches(x + 1) || matches(x + 255) || x == r)
            codes.push_back({x, r});
        }
      }
      ExpectEachJudged(plan, codes);
    }
  }
}

TEST_P(VerdictOnly, AgreeAroundTheEdgeOfEachTolerance) {
  for (const auto& [actual, expected] : {std::pair{kF32, kF32},
                                         {kBf16, kBf16},
                                         {kF16, kF16},
                                         {kBf16, kF32},
                                         {kF16, kF32},
                                         {kF8e4m3fn, kF32},
                                         {kF8e5m2, kF32},
                                         {kF32, kBf16},
                                         {kF32, kI8},
                                         {kI16, kU8},
                                         {kI16, kI16},
                                         {kI64, kI64},
                                         {kU32, kU32},
                                         {kF32, kF64}}) {
    for (const char* options : kRules) {
      SCOPED_TRACE(absl::StrCat(Info(actual).name, " and ", Info(expected).name, options));
      const Plan plan = PlanOf(actual, expected, options);
      const uint64_t all_bits = ~uint64_t{0} >> (64 - Info(actual).bits);
      std::vector<std::array<uint64_t, 2>> codes = {{0, 0}};
      for (int i = 0; i < (is_cuda() ? 24 : 200); ++i) {
        // Any code, the ends of the range, a usual value, and the two sides of a power of two.
        const uint64_t any = RandomBits(expected, 1).Bits(0);
        const uint64_t top = IsFloat(expected) ? MakeData(expected, {kInfinity}).Bits(0) : 127;
        const uint64_t usual =
            MakeData(expected, {i % 2 == 0 ? 4 * Normal() : 8}).Bits(0) - i % 2 * Below(3);
        const uint64_t r =
            std::array<uint64_t, 6>{any, any % 9, usual, usual, top - any % 3, usual}[i % 6];
        const double value = ModelValue(expected, r),
                     reach = Allowance(plan.tolerance, plan.ulp, value);
        const double edge = value + (OneIn(2) ? reach : -reach);
        const uint64_t x = actual == expected && !IsFloat(actual)
                               ? r + std::llround(edge - value)
                               : MakeData(actual, {edge}).Bits(0);
        for (int off = -2; off <= 2; ++off) codes.push_back({(x + off) & all_bits, r});
      }
      ExpectEachJudged(plan, codes);
    }
  }
}

TEST_P(VerdictOnly, AgreeWhereverTheOneMismatchLies) {
  constexpr int64_t kCount = int64_t{9} * kTileElements + 300;
  for (const DType type : {kF32, kBf16, kI8}) {
    const Data same = Noisy(type, type, kCount, 0).actual;
    EXPECT_TRUE(ExpectAgreement({same, same}, "{}"));
    for (const int64_t index : {int64_t{0}, Below(kCount), kCount - 1}) {
      Data wrong = same;
      wrong.Set(index, ModelValue(type, same.Bits(index)) > 0 ? -100 : 100);
      EXPECT_FALSE(ExpectAgreement({wrong, same}, "{}"));
    }
  }
}

// Every element is within the default atol, so only the guard against swallowed data can fail
// these.
TEST_P(VerdictOnly, AgreeAroundTheGuard) {
  for (const DType type : {kF32, kBf16, kF16, kF64}) {
    const double limit = Info(type).default_rtol + 0.001;
    for (const double size : {0.0, 1e-42, 1e-25, 1e-7, 1e-6}) {
      for (const double share : {0.0, 0.9, 0.9999, 1.0001, 1.1, 20.0}) {
        const auto r = Fill(600, [&](int64_t) { return size * Normal(); });
        const auto x = Fill(600, [&](int64_t i) { return r[i] * (1 + share * limit); });
        ExpectAgreement({MakeData(type, x), MakeData(type, r)}, "{}");
      }
    }
  }
  // Two codes apart is within bf16's rtol for any normal number, but not for a subnormal one.
  EXPECT_FALSE(ExpectAgreement({MakeBits(kBf16, {3, 2}), MakeBits(kBf16, {1, 0})}, "{}"));
  // The size of the data decides here: one error of 9e-6 is large only among few small values.
  for (const double size : {1e-4, 3e-4, 6e-4}) {
    std::vector<double> r(512, size), x = r;
    x[300] += 9e-6;
    EXPECT_EQ(ExpectAgreement({MakeData(kF32, x), MakeData(kF32, r)}, "{}"), size > 4e-4);
  }
}

TEST_P(VerdictOnly, AgreeOnQuantizedPairs) {
  constexpr int64_t kRows = 36, kColumns = 256;
  for (int round = 0; round < (is_cuda() || kIsSanitized ? 12 : 90); ++round) {
    const DType type = std::array{kI8, kU8, kI4x2}[round % 3];
    const int64_t block = OneIn(2) ? 32 : kColumns, blocks = kRows * kColumns / block;
    const Data scales =
        MakeData(kF32, Fill(blocks, [&](int64_t) { return 0.01 + std::abs(Normal()) / 50; }));
    Operands operands{RandomBits(type, kRows * kColumns),
                      MakeData(std::array{kF32, kF32, kBf16, kF16}[round % 4],
                               std::vector<double>(kRows * kColumns))};
    operands.shape = {kRows, kColumns};
    operands.scales[kActual] = Scales{{1, block}, scales};
    if (type == kU8)
      operands.scales[kActual]->zero_point =
          MakeData(kU8, Fill(blocks, [&](int64_t) { return 120 + Below(9); }));
    const int64_t special = Below(kRows * kColumns);
    for (int64_t i = 0; i < kRows * kColumns; ++i) {
      const double step = ModelValue(kF32, scales.Bits(i / block)), x = ModelActual(operands, i);
      const double allowance = step + 1.3e-6 * std::abs(x);
      operands.expected.Set(i, x + (i == special ? allowance * (1 + 3e-5 * Normal())
                                                 : step * std::tanh(Normal()) / 2));
    }
    // A scale that is far too large swallows its block.
    for (int64_t i = 0; i < block && round % 6 == 0; ++i) {
      operands.actual.SetBits(i, 0), operands.expected.Set(i, 0.5),
          operands.scales[kActual]->scale.Set(0, 9);
    }
    const bool passes = ExpectAgreement(operands, "{}");
    EXPECT_FALSE(passes && round % 6 == 0);
    if (round < 12) Check({operands}, "{}");
  }
}

INSTANTIATE_TEST_SUITE_P(, VerdictOnly, testing::ValuesIn(BackendNames()), ParamName);

}  // namespace
}  // namespace tensorcmp
