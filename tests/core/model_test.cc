// Every rule and plain type, on every backend, against the model.
#include <map>
#include <numeric>

#include "tests/core/model_fixture.h"

namespace tensorcmp {
namespace {

using enum DType;

class Model : public ModelTest {};

TEST_P(Model, EveryPairingUnderEveryRule) {
  std::vector<Operands> cases;
  for (const TypeInfo& actual : kPlainTypes) {
    for (const TypeInfo& expected : kPlainTypes)
      cases.push_back(Noisy(actual.type, expected.type, 301, 0.01));
  }
  for (const std::string& options : AnyTypeRules()) Check(cases, options);
}

TEST_P(Model, ArbitraryBits) {
  std::vector<Operands> cases, same_types;
  for (const TypeInfo& actual : kPlainTypes) {
    for (const TypeInfo& expected : kPlainTypes) {
      cases.push_back({RandomBits(actual.type, 70), RandomBits(expected.type, 70)});
    }
    Operands& similar = same_types.emplace_back(RandomBits(actual.type, 9000));
    similar.expected = similar.actual;
    for (int64_t i = 300; i < 9000; i += 7) {
      similar.actual.SetBits(i, similar.actual.Bits(i) ^ uint64_t{1} << i % actual.bits);
    }
  }
  for (const char* options : {"{}", R"({"rule": "RULE_NNFW"})"}) Check(cases, options);
  for (const char* options : {R"({"equalNan": true})", R"({"rule": "RULE_BITWISE"})"})
    Check(same_types, options);
}

TEST_P(Model, EveryCodeOfTheNarrowFloatsDecodesExactly) {
  std::vector<Operands> cases;
  for (const DType type : {kF16, kBf16, kF8e4m3fn, kF8e5m2}) {
    std::vector<uint64_t> codes(1 << Info(type).bits);
    std::iota(codes.begin(), codes.end(), 0);
    const auto values = Fill(std::ssize(codes), [&](int64_t i) { return ModelValue(type, i); });
    cases.push_back({MakeBits(type, codes), MakeData(kF32, values)});
    cases.push_back({MakeData(kF64, values), MakeBits(type, codes)});
  }
  for (const v1::Summary& summary : Check(cases, R"({"rule": "RULE_EXACT", "equalNan": true})")) {
    EXPECT_EQ(summary.verdict(), v1::VERDICT_PASS);
  }
}

TEST_P(Model, FindsALastElementAtEveryKindOfTail) {
  std::vector<Operands> cases;
  for (const DType type : {kF64, kF32, kBf16, kI8}) {
    for (const int64_t count :
         {1, 2, 3, 15, 16, 17, 127, 129, 255, 256, 257, 8191, 8192, 8193, 16385}) {
      cases.push_back(Noisy(type, type, count, 0));
      cases.back().actual.Set(count - 1, -127);
    }
  }
  for (const v1::Summary& summary : Check(cases, "{}")) {
    EXPECT_EQ(summary.max_abs().flat_index(), summary.element_count() - 1);
  }
}

TEST_P(Model, TiesNearTiesAndRisingErrors) {
  constexpr int64_t kCount = 70'001;
  const auto ones = Fill(kCount, [](int64_t) { return 1; });
  const auto r = Fill(kCount, [&](int64_t) { return 1 + std::abs(Normal()); });
  const auto scaled = [&](DType type, double size, double factor) {
    return MakeData(type, Fill(kCount, [&](int64_t i) { return r[i] * size * factor; }));
  };
  const auto against_ones = [&](const std::function<double(int64_t)>& value) {
    return Operands{MakeData(kF32, Fill(kCount, value)), MakeData(kF32, ones)};
  };
  Check({against_ones([](int64_t) { return 1; }),
         against_ones([](int64_t) { return 3; }),
         against_ones([](int64_t i) { return i > 5000 && i % 97 == 0 ? 3 : 1; }),
         against_ones([](int64_t i) { return 1 + static_cast<double>(i) / kCount; }),
         against_ones([](int64_t i) { return i < 20'000 ? kNan : 1; }),
         {scaled(kF64, 1, 1.1), scaled(kF64, 1, 1)},
         {scaled(kF64, 1e-307, 1.1), scaled(kF64, 1e-307, 1)},
         {scaled(kF32, 1, 1.1), scaled(kF32, 1, 1)},
         {scaled(kF32, 1, 1),
          MakeData(kF32, Fill(kCount, [](int64_t i) { return i % 9000 != 8999; }))},
         Noisy(kBf16, kBf16, kCount, 2e-3),
         Noisy(kF16, kF16, kCount, 3e-4),
         Noisy(kI8, kI8, kCount, 0.02)},
        "{}");
}

// The fast loops work in f32 or on tables. Each of these differs from its background by less than
// f32 can tell, in a later run, where only the fast loop stands between it and the report.
TEST_P(Model, ErrorsThatF32WouldRoundAway) {
  std::vector<Operands> cases;
  const auto plant = [&](DType type, std::array<double, 2> usual, std::array<double, 2> odd) {
    const auto side = [&](int role) {
      return MakeData(type, Fill(1500, [&](int64_t i) { return (i == 1100 ? odd : usual)[role]; }));
    };
    cases.push_back({side(kActual), side(kExpected)});
  };
  for (const DType type : {kF32, kBf16, kF16, kF8e5m2}) {
    const double tiny = std::ldexp(1, Info(type).min_exponent - Info(type).fraction_bits);
    for (const double scale : {1.0, 4096.0}) {
      plant(type, {5 * scale, 4 * scale}, {-tiny, scale});  // No rounded difference before it.
      plant(type, {0, scale}, {-tiny, scale});
      plant(type, {2 * tiny, scale}, {tiny, scale});
      plant(type, {scale, 0}, {scale, -tiny});
    }
    plant(type, {1, 1}, {2 * tiny, tiny});
    plant(type, {3 * tiny, 2 * tiny}, {5 * tiny, 3 * tiny});
  }
  for (const DType type : {kF32, kBf16}) {
    plant(type, {1, 1}, {3e38, -3e38});
    plant(type, {1, 1}, {2e38, 3e38});
  }
  plant(kF32, {1, 1}, {1 + 0x1p-23, 1});
  for (const char* options :
       {"{}", R"({"atol": 1, "rtol": 0})", R"({"atol": 0, "rtol": 1})",
        R"({"atol": 0, "rtol": 0.6})", R"({"atol": 0, "rtol": 1e10})",
        R"({"atol": 1e-46, "rtol": 0.6})", R"({"atol": 1e-16, "rtol": 1.19209289e-7})",
        R"({"atol": 1.19209289e-7, "rtol": 0})",
        R"({"rule": "RULE_EITHER", "atol": 4096, "rtol": 1e-9})",
        R"({"rule": "RULE_ULP", "ulps": 0.99999999999})"}) {
    Check(cases, options);
  }
}

// Sorted by error, so that each run must notice the next larger one that the type can make.
TEST_P(Model, EveryPairOfEightBitValuesInRisingOrder) {
  std::vector<Operands> cases;
  for (const DType type : {kI8, kU8, kF8e4m3fn}) {
    for (const int bottom : {0, 1, 2}) {
      const auto error = [&](uint64_t codes) {
        const double x = ModelValue(type, codes >> 8), r = ModelValue(type, codes & 255);
        const double by = std::array{1.0, std::abs(r), std::max(std::abs(x), std::abs(r))}[bottom];
        return x != r && std::isfinite((x - r) / by) ? std::abs(x - r) / by : 0;
      };
      std::multimap<double, uint64_t> sorted;
      for (uint64_t codes = 0; codes < 65536; ++codes) sorted.emplace(error(codes), codes);
      std::vector<uint64_t> x, r;
      for (const auto& [size, codes] : sorted) x.push_back(codes >> 8), r.push_back(codes & 255);
      for (const int end : {5000, 21'001, 40'193, 65'536}) {
        cases.push_back({MakeBits(type, {x.begin() + end - 3000, x.begin() + end}),
                         MakeBits(type, {r.begin() + end - 3000, r.begin() + end})});
      }
      if (bottom == 0) cases.push_back({MakeBits(type, x), MakeBits(type, r)});
    }
  }
  for (const char* options : {"{}", R"({"atol": 0.7, "rtol": 0.3})", R"({"atol": 3, "rtol": 0})"}) {
    Check(cases, options);
  }
}

TEST_P(Model, NonFiniteValuesHideNothing) {
  const std::vector<double> specials = {kNan, kInfinity, -kInfinity, 0.0, -0.0, 1, 3e38, 1e39};
  std::vector<Operands> cases;
  for (const DType type : {kF64, kF32, kBf16, kF8e5m2}) {
    Operands scattered = Noisy(type, type, 20'000, 1e-5);
    for (int64_t i = 0; i < 64; ++i) {
      scattered.actual.Set(i * 301, specials[i / 8]);
      scattered.expected.Set(i * 301, specials[i % 8]);
      cases.push_back({MakeData(type, {specials[i / 8]}), MakeData(type, {specials[i % 8]})});
    }
    cases.push_back(scattered);
  }
  for (const std::string& options : AnyTypeRules()) Check(cases, options);
  Check(cases, R"({"rule": "RULE_BITWISE"})");
  Check(cases, R"({"atol": "Infinity"})");
  Check(cases, R"({"atol": -0.0, "rtol": -0.0})");
}

TEST_P(Model, ErrorsAroundEachLimit) {
  std::vector<Operands> cases;
  for (const double noise : {1e-7, 3e-7, 1e-5, 1e-2}) {
    const auto r = Fill(9000, [&](int64_t i) { return Normal() * std::pow(10, i % 18 - 10); });
    const auto x = Fill(9000, [&](int64_t i) { return r[i] * (1 + noise * Normal()); });
    for (const DType expected : {kF32, kF64})
      cases.push_back({MakeData(kF32, x), MakeData(expected, r)});
  }
  for (const std::string& options : AnyTypeRules()) Check(cases, options);
}

TEST_P(Model, NoMetricIsLostWhereSquaresLeaveTheRange) {
  const auto pair = [](const std::vector<double>& x, const std::vector<double>& r) {
    return Operands{MakeData(kF64, x), MakeData(kF64, r)};
  };
  const auto summaries = Check(
      {pair({1, 2}, {1e-170, -1e-170}), pair({1, 2}, {0, -0.0}), pair({1e-170, -1e-170}, {1, 2}),
       pair({1e200, 3e200}, {2e200, 1e200}), pair({1e308, 1}, {-1e308, 2}), pair({5e-324}, {0}),
       pair({1e-160, 3e-160}, {2e-160, 1e-160}), pair({1e150}, {1e-150}),
       pair({1, 2e-174}, {1, 1e-174})},
      "{}");
  EXPECT_DOUBLE_EQ(summaries.back().metrics().relative_l2(), 1e-174);
  EXPECT_EQ(summaries[1].metrics().relative_l2(), kInfinity);
}

TEST_P(Model, TilesOfAnySizesOfValuesAddUp) {
  constexpr std::array kSizes = {0.0, 1e-320, 1e-200, 1e-137, 1e-134, 1.0, 1e133, 1e136, 1e307};
  constexpr int64_t kCount = 3 * kTileElements + 5;
  std::vector<Operands> cases;
  for (int trial = 0; trial < 12; ++trial) {
    // Sizes that are near each other all matter to the sums.
    const auto values = [&, lowest = Below(kSizes.size() - 1)] {
      const auto sizes = Fill(4, [&](int64_t) { return kSizes[OneIn(4) ? 0 : lowest + Below(2)]; });
      return Fill(kCount, [&](int64_t i) {
        return OneIn(1000) ? kNan : Normal() * sizes[i / kTileElements];
      });
    };
    const DType type = trial % 4 == 3 ? kC128 : kF64;
    cases.push_back({MakeData(type, values()), MakeData(type, values())});
  }
  Check(cases, "{}");
}

TEST_P(Model, IntegerDifferencesAreExact) {
  constexpr uint64_t kLarge = uint64_t{1} << 60;
  const auto summaries = Check({{MakeBits(kI64, {kLarge + 21}), MakeBits(kI64, {kLarge + 11})},
                                {MakeBits(kU64, {~uint64_t{0}}), MakeData(kI64, {-1})},
                                {MakeData(kI8, {127}), MakeData(kI8, {-128})},
                                {MakeBits(kBool, {2}), MakeBits(kBool, {1})}},
                               "{}");
  EXPECT_EQ(summaries[0].max_abs().value(), 10);
  EXPECT_EQ(summaries[0].max_abs().actual_text(), "1152921504606846997");
  EXPECT_EQ(summaries[1].max_abs().value(), 0x1p64);
  EXPECT_EQ(summaries[1].max_abs().expected_text(), "-1");
  EXPECT_EQ(summaries[2].max_abs().value(), 255);
  EXPECT_EQ(summaries[3].verdict(), v1::VERDICT_PASS);
}

TEST_P(Model, ListsAnyNumberOfMismatchesInOrder) {
  const std::vector<Operands> cases = {Noisy(kF32, kF32, 40'000, 1e-5), Noisy(kI8, kU16, 3000, 1)};
  for (const char* options : {R"({"listAllMismatches": true})", R"({"listMismatches": 0})",
                              R"({"listMismatches": 1000})", R"({"listMismatches": 17000})"}) {
    Check(cases, options);
  }
}

TEST_P(Model, DotProductTellsBiasVarianceAndMismatchesApart) {
  for (const std::string edition : {"EDITION_0_90", "EDITION_1_0"}) {
    std::vector<Operands> cases;
    for (const DType type : {kF32, kF16, kBf16}) {
      for (const auto [bias, spread] : {std::pair{0.0, 0.5}, {1, 0.5}, {0, 12}, {0, 60}}) {
        cases.push_back(DotProducts(type, type, bias, spread));
      }
    }
    const auto summaries =
        Check(cases, R"({"rule": "RULE_DOT_PRODUCT", "ks": 64, "dataSet": 4, "edition": ")" +
                         edition + "\"}");
    EXPECT_THAT(summaries[0].reasons(), testing::IsEmpty());
    EXPECT_THAT(summaries[1].reasons(), testing::ElementsAre(v1::REASON_BIAS));
    EXPECT_THAT(summaries[2].reasons(), testing::Contains(v1::REASON_VARIANCE));
    EXPECT_THAT(summaries[3].reasons(), testing::ElementsAre(v1::REASON_MISMATCH));
  }
}

TEST_P(Model, DotProductAtEveryUnusualBound) {
  const std::vector<double> values = {0, 1, 1.001, 65519.9, kInfinity, -kInfinity, kNan};
  const std::vector<double> bounds = {0, 1e-50, 1, -1, 65300, 65520, 1e6, 3.4e38, kInfinity, kNan};
  const auto x = Fill(490, [&](int64_t i) { return values[i % 7]; });
  const auto r = Fill(490, [&](int64_t i) { return values[i / 7 % 7]; });
  const auto b = Fill(490, [&](int64_t i) { return bounds[i / 49]; });
  std::vector<Operands> cases;
  for (const DType type : {kF32, kF16, kBf16, kF8e4m3fn, kF8e5m2}) {
    cases.push_back({MakeData(type, x), MakeData(kF64, r), MakeData(kF64, b)});
    cases.push_back({MakeData(type, x), MakeData(kF32, r), MakeData(kF32, b)});
    cases.push_back({MakeData(type, {7}), MakeData(kF64, {1}), MakeData(kF64, {kInfinity})});
    cases.push_back(DotProducts(type, kF32, 0, 1));
  }
  for (const char* edition : {"EDITION_0_90", "EDITION_1_0"}) {
    for (const char* choice : {R"("dataSet": 0)", R"("accumulator": "DATA_TYPE_F32")"}) {
      Check(cases,
            absl::StrCat(R"({"rule": "RULE_DOT_PRODUCT", "ks": 8, "listAllMismatches": true, )",
                         choice, R"(, "edition": ")", edition, "\"}"));
    }
  }
}

INSTANTIATE_TEST_SUITE_P(, Model, testing::ValuesIn(BackendNames()), ParamName);

}  // namespace
}  // namespace tensorcmp
