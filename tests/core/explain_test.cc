// The counted parts of a diagnosis, on every backend, against the model.
#include <map>

#include "tests/core/model_fixture.h"

namespace tensorcmp {
namespace {

using enum DType;
using testing::ElementsAreArray;

Dims At(int64_t index, const Dims& shape) {
  Dims at(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; index /= shape[axis]) at[axis] = index % shape[axis];
  return at;
}

void ExpectAxes(const v1::Diagnosis& got, const std::vector<int64_t>& wrong, const Dims& shape) {
  ASSERT_EQ(got.axes_size(), shape.size());
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    SCOPED_TRACE(absl::StrCat("axis ", axis));
    const int64_t bin_size = (shape[axis] + 63) / 64;
    std::vector<int64_t> counts((shape[axis] + bin_size - 1) / bin_size);
    int64_t low = shape[axis], high = 0;
    for (const int64_t index : wrong) {
      const int64_t at = At(index, shape)[axis];
      ++counts[at / bin_size];
      low = std::min(low, at), high = std::max(high, at);
    }
    EXPECT_EQ(got.first_index(axis), low);
    EXPECT_EQ(got.last_index(axis), high);
    EXPECT_EQ(got.axes(axis).bin_size(), bin_size);
    EXPECT_THAT(got.axes(axis).counts(), ElementsAreArray(counts));
  }
}

void ExpectHeat(const v1::HeatMap& got, const std::vector<int64_t>& wrong, const Dims& shape) {
  int64_t columns = 1;
  for (const int64_t size : shape) columns = size > 1 ? size : columns;
  const int64_t height = (CountOf(shape) / columns + got.cell_rows() - 1) / got.cell_rows();
  ASSERT_EQ(got.width(), (columns + got.cell_columns() - 1) / got.cell_columns());
  std::vector<int64_t> counts(height * got.width());
  for (const int64_t i : wrong) {
    ++counts[i / columns / got.cell_rows() * got.width() + i % columns / got.cell_columns()];
  }
  EXPECT_LE(counts.size(), 1024);
  EXPECT_THAT(got.counts(), ElementsAreArray(counts));
}

void ExpectHistogram(const v1::Diagnosis& got, const Operands& operands) {
  std::map<double, int64_t> wanted, found;
  for (const double error : ModelUlps(operands)) {
    double limit = error == 0 ? 0 : error > 0x1p59 ? kInfinity : 0.5;
    while (limit < error) limit *= 2;
    ++wanted[limit];
  }
  for (const v1::UlpBin& bin : got.ulp_histogram()) found[bin.up_to()] = bin.count();
  EXPECT_EQ(found, wanted);
}

// Each tolerance leaves no mismatch, and one a little smaller does. Without one, nothing helps.
void ExpectTolerances(const v1::Summary& summary, const Operands& operands) {
  const v1::Diagnosis& got = summary.diagnosis();
  const auto check = [&](bool is_given, double value, void (v1::Options::*set)(double)) {
    const auto passes = [&](double tolerance) {
      v1::Options options = summary.options();
      (options.*set)(tolerance);
      return ModelMismatches(options, operands).empty();
    };
    EXPECT_EQ(passes(is_given ? value : 1e200), is_given) << value;
    EXPECT_FALSE(is_given && value > 0 && passes(value * (1 - 1e-7))) << value;
  };
  check(got.has_passing_rtol(), got.passing_rtol(), &v1::Options::set_rtol);
  if (summary.options().has_steps()) {
    check(got.has_passing_steps(), got.passing_steps(), &v1::Options::set_steps);
  } else {
    check(got.has_passing_atol(), got.passing_atol(), &v1::Options::set_atol);
  }
}

class Explain : public ModelTest {
 protected:
  // Returns how many cases had mismatches.
  int CheckDiagnoses(const std::vector<Operands>& cases, const std::string& options) {
    auto with_explain = FromJson<v1::Options>(options);
    with_explain.set_explain(true);
    std::string json;
    EXPECT_TRUE(google::protobuf::util::MessageToJsonString(with_explain, &json).ok());
    int checked = 0;
    for (size_t i = 0; const v1::Summary& summary : Check(cases, json)) {
      SCOPED_TRACE(absl::StrCat("case ", i, ", ", options));
      const Operands& operands = cases[i++];
      EXPECT_EQ(summary.has_diagnosis(), summary.verdict() == v1::VERDICT_FAIL);
      if (!summary.has_diagnosis()) continue;
      const v1::Diagnosis& got = summary.diagnosis();
      EXPECT_EQ(got.omitted(), "");
      ExpectHistogram(got, operands);
      if (summary.options().has_rtol()) ExpectTolerances(summary, operands);
      const std::vector<int64_t> wrong = ModelMismatches(summary.options(), operands);
      EXPECT_EQ(got.has_heat_map(), !wrong.empty());
      if (wrong.empty()) continue;
      const Dims shape(summary.shape().dims().begin(), summary.shape().dims().end());
      ExpectAxes(got, wrong, shape);
      ExpectHeat(got.heat_map(), wrong, shape);
      ++checked;
    }
    return checked;
  }

  // One element in `rarity` is wrong, within a random stretch that holds at least one.
  Operands Spoiled(const Dims& shape, unsigned rarity) {
    const int64_t count = CountOf(shape), first = Below(count / 3 + 1);
    const int64_t last = count - 1 - Below(count / 3 + 1);
    const auto r = Fill(count, [&](int64_t) { return Normal(); });
    const auto x = Fill(count, [&](int64_t i) {
      return r[i] + (i == first || (i > first && i <= last && OneIn(rarity)) ? 1 : 0);
    });
    return {.actual = MakeData(kF32, x), .expected = MakeData(kF32, r), .shape = shape};
  }
};

TEST_P(Explain, CountsAlongEveryKindOfAxis) {
  std::vector<Operands> cases;
  for (const Dims& shape : std::vector<Dims>{{1},
                                             {63},
                                             {70'001},
                                             {1, 130, 1},
                                             {23'000, 3},
                                             {3, 23'000},
                                             {33, 2049},
                                             {5, 7, 3, 65},
                                             {2, 2, 2, 2, 2, 2, 5}}) {
    for (const unsigned rarity : {1, 3, 3000}) cases.push_back(Spoiled(shape, rarity));
  }
  EXPECT_EQ(CheckDiagnoses(cases, "{}"), cases.size());
}

TEST_P(Explain, EveryRuleAndKindOfType) {
  std::vector<Operands> cases;
  for (const auto& [actual, expected] : {std::pair{kF32, kF32},
                                         {kBf16, kF32},
                                         {kF16, kF16},
                                         {kF64, kF64},
                                         {kF32, kF64},
                                         {kI8, kI8},
                                         {kI64, kU64},
                                         {kF8e4m3fn, kBf16},
                                         {kF4e2m1x2, kF32},
                                         {kI32, kF16}}) {
    cases.push_back(Noisy(actual, expected, 700, 0.05));
    cases.back().shape = {7, 100};
    if (actual != kF64 && expected != kF64)
      cases.push_back({RandomBits(actual, 333), RandomBits(expected, 333)});
  }
  for (const std::string& options : AnyTypeRules()) {
    const bool judges = options.find("NONE") == std::string::npos;
    EXPECT_GE(CheckDiagnoses(cases, options), judges ? 15 : 3) << options;
  }
  EXPECT_EQ(CheckDiagnoses({cases[0], cases[1]}, R"({"rule": "RULE_BITWISE"})"), 2);
}

TEST_P(Explain, ComplexQuantizedAndDotProducts) {
  Operands quantized = Noisy(kI8, kF32, 9000, 0.2);
  quantized.shape = {90, 100};
  quantized.scales[kActual] = {
      {1, 100}, MakeData(kF32, Fill(90, [&](int64_t) { return 1 + Normal() / 20; }))};
  EXPECT_EQ(CheckDiagnoses({quantized, Noisy(kC64, kC128, 5000, 1e-5)}, "{}"), 2);
  EXPECT_EQ(
      CheckDiagnoses({DotProducts(kF32, kF32, 0, 9)}, R"({"rule": "RULE_DOT_PRODUCT", "ks": 8})"),
      1);
}

TEST_P(Explain, AGateAloneGetsADiagnosisToo) {
  Operands operands = Noisy(kF32, kF32, 500, 0);
  for (int64_t i = 0; i < 500; ++i) operands.actual.Set(i, -ModelActual(operands, i));
  const v1::Summary summary =
      Check({operands}, R"({"rule": "RULE_NONE", "require": ["cosine>0"], "explain": true})")[0];
  ASSERT_EQ(summary.diagnosis().findings_size(), 1);
  EXPECT_EQ(summary.diagnosis().findings(0).cause(), v1::CAUSE_SCALED);
  EXPECT_EQ(summary.diagnosis().findings(0).value(), -1);
  EXPECT_FALSE(Check({operands}, "{}")[0].has_diagnosis());
}

TEST_P(Explain, ATileStandsOutFromNoiseThatMismatchesEverywhere) {
  Operands operands = Noisy(kF32, kF32, 96 * 200, 1e-3);
  operands.shape = {96, 200};
  for (int64_t i = 0; i < 16 * 32; ++i) operands.actual.Set((32 + i / 32) * 200 + 64 + i % 32, 0);
  const v1::Diagnosis got = Check({operands}, R"({"explain": true})")[0].diagnosis();
  EXPECT_THAT(got.last_index(), testing::ElementsAre(95, 199));
  EXPECT_THAT(got.outliers().first_index(), testing::ElementsAre(32, 64));
  EXPECT_THAT(got.outliers().last_index(), testing::ElementsAre(47, 95));
  ASSERT_GE(got.findings_size(), 1);
  EXPECT_THAT(got.findings(0).text(), testing::HasSubstr("actual is zero in [32:48, 64:96]"));
}

// It leads every detector to samples that are empty, constant or not finite.
TEST_P(Explain, OddValuesInOddPlaces) {
  std::vector<Operands> cases;
  while (cases.size() < (GetParam() == "cuda" ? 20 : 150)) {
    Dims shape(1 + Below(3));
    for (int64_t& size : shape) size = 1 + Below(OneIn(3) ? 2 : 20);
    const int64_t count = CountOf(shape);
    const DType type = std::array{kF32, kBf16, kF8e5m2, kI8}[Below(4)];
    Operands& operands = cases.emplace_back(Noisy(type, kF32, count, OneIn(2) ? 0 : 0.01));
    operands.shape = shape;
    for (int64_t spoils = 1 + Below(3); spoils-- > 0;) {
      Data& data = OneIn(3) ? operands.expected : operands.actual;
      const double value =
          std::array{0.0, 7.0, 1e-30, 1e30, kInfinity, kNan}[Below(IsFloat(data.type) ? 6 : 3)];
      const int64_t first = OneIn(4) ? 0 : Below(count),
                    end = OneIn(3) ? count : first + Below(count - first);
      for (int64_t i = first, step = OneIn(4) ? shape.back() : 1; i < end; i += step)
        data.Set(i, value);
    }
  }
  EXPECT_GT(CheckDiagnoses(cases, "{}"), cases.size() / 2);
}

INSTANTIATE_TEST_SUITE_P(, Explain, testing::ValuesIn(BackendNames()), ParamName);

}  // namespace
}  // namespace tensorcmp
