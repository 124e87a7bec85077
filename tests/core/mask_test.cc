// Masks, on every backend. A masked pair must give what its other elements give by themselves.
#include "core/sources/factories.h"
#include "tests/core/model_fixture.h"

namespace tensorcmp {
namespace {

using enum DType;
using testing::ElementsAre;

constexpr int64_t kPairElements = 2 * kTileElements + 1003;

Data Take(const Data& data, const std::vector<int64_t>& indices) {
  Data taken = MakeData(data.type, std::vector<double>(indices.size()));
  for (int64_t i = 0; i < taken.size(); ++i) {
    for (int part = 0; part <= IsComplex(data.type); ++part) {
      taken.SetBits(i, data.Bits(indices[i], part), part);
    }
  }
  return taken;
}

class Masks : public ModelTest {
 protected:
  // A whole tile and some runs are out, some runs are in, and the rest is mixed.
  Data Pattern() {
    std::vector<uint64_t> bytes(kPairElements);
    for (int64_t i = kTileElements + 3; i < kPairElements; ++i) {
      const int64_t stretch = i / 700 % 3;
      bytes[i] = stretch == 0 || (stretch == 1 && OneIn(2)) ? 1 + Below(255) : 0;
    }
    return MakeBits(kBool, bytes);
  }

  // Puts random bits where the mask is false, if there is one.
  void ExpectOnlyTheRestCounts(Operands all, const std::optional<Data>& mask,
                               const std::string& options, double limit = kNan) {
    SCOPED_TRACE(absl::StrCat(Info(all.actual.type).name, ", ", options));
    std::vector<int64_t> kept;
    const Data garbage = RandomBits(kU64, all.actual.size());
    for (int64_t i = 0; i < all.actual.size(); ++i) {
      if (mask && mask->Bits(i) == 0) {
        all.actual.SetBits(i, garbage.Bits(i));
        if (i % 3 == 0) all.expected.SetBits(i, garbage.Bits(i) >> 1);
      } else if (std::isnan(limit) || !(ModelActual(all, i) <= limit) ||
                 !(ModelValue(all.expected.type, all.expected.Bits(i)) <= limit)) {
        kept.push_back(i);
      }
    }
    Operands rest{Take(all.actual, kept), Take(all.expected, kept)};
    if (all.bound) rest.bound = Take(*all.bound, kept);
    v1::Summary wanted = Check({rest}, options)[0];

    v1::Pair pair = all.Inline();
    if (mask) *pair.mutable_mask() = mask->Inline();
    *pair.mutable_options() = FromJson<v1::Options>(options);
    if (!std::isnan(limit)) pair.mutable_options()->set_ignore_below(limit);
    const v1::Summary got = Answer(pair, "{}");
    EXPECT_EQ(got.masked_count(), all.actual.size() - std::ssize(kept));
    EXPECT_EQ(got.verdict(), wanted.verdict());
    for (const Figure& figure : Figures()) {
      if (figure.is_total || figure.name == "maskedCount" || figure.name == "elementCount")
        continue;
      const double value = figure.In(wanted).value_or(-7);
      EXPECT_THAT(figure.In(got).value_or(-7),
                  testing::DoubleNear(value, std::isinf(value) ? 0 : 1e-9 * std::abs(value)))
          << figure.name;
    }
    const auto indices = [](const v1::Summary& summary) {
      std::vector all_of = {summary.max_abs().flat_index(), summary.max_rel().flat_index(),
                            summary.max_sym_rel().flat_index()};
      for (const v1::Element& element : summary.mismatches())
        all_of.push_back(element.flat_index());
      return all_of;
    };
    std::vector<int64_t> places = indices(wanted);
    for (int64_t& place : places) place = kept[place];
    EXPECT_EQ(indices(got), places);
  }
};

TEST_P(Masks, LeaveOnlyTheRestUnderEveryRule) {
  for (const std::string& rule : AnyTypeRules()) {
    Operands operands = Noisy(kBf16, kF32, kPairElements, 0.01);
    for (int64_t i = 0; i < kPairElements; i += 501)
      operands.actual.Set(i, i % 2 ? kNan : kInfinity);
    ExpectOnlyTheRestCounts(operands, Pattern(), rule);
  }
  ExpectOnlyTheRestCounts(Noisy(kF16, kF16, kPairElements, 1e-4), Pattern(),
                          R"({"rule": "RULE_BITWISE"})");
  Data holes = MakeData(kBool, Fill(9000, [&](int64_t) { return !OneIn(3); }));
  ExpectOnlyTheRestCounts(DotProducts(kF32, kF32, 0.1, 2), holes,
                          R"({"rule": "RULE_DOT_PRODUCT", "ks": 64, "dataSet": 3})");
}

TEST_P(Masks, LeaveOnlyTheRestInEveryKindOfLoop) {
  for (const auto& [actual, expected] : {std::pair{kF32, kF32},
                                         {kBf16, kBf16},
                                         {kF16, kF32},
                                         {kF32, kF64},
                                         {kI8, kI8},
                                         {kI64, kI64},
                                         {kI4x2, kF32},
                                         {kC64, kC128}}) {
    ExpectOnlyTheRestCounts(Noisy(actual, expected, kPairElements, 0.01), Pattern(), "{}");
    // With no error at all, the extrema are at the first element that counts.
    ExpectOnlyTheRestCounts(Noisy(actual, actual, kPairElements, 0), Pattern(), "{}");
  }
}

TEST_P(Masks, IgnoreBelowNeedsBothSidesAndComparesInFp64) {
  for (const DType type : {kF32, kBf16, kF64, kF8e4m3fnuz}) {
    Operands operands = Noisy(type, kF32, kPairElements, 0.02);
    operands.actual.Set(5, kNan), operands.expected.Set(5, -kInfinity);
    operands.actual.Set(6, -3e38), operands.expected.Set(6, -kInfinity);
    operands.actual.Set(7, -kInfinity), operands.expected.Set(7, -kInfinity);
    // f32 rounds 0.1 upwards, so this pair is above that limit.
    operands.actual.Set(8, 0), operands.expected.Set(8, 0.1);
    for (const double limit : {0.1, -20.0, -kInfinity}) {
      ExpectOnlyTheRestCounts(operands, std::nullopt, "{}", limit);
    }
    ExpectOnlyTheRestCounts(operands, Pattern(), "{}", 3);
  }
}

TEST_P(Masks, ATensorWithNothingLeftFails) {
  v1::Pair pair = Noisy(kF32, kF32, 300, 0).Inline();
  EXPECT_THAT(Answer(pair, R"({"ignoreBelow": 1e9})").reasons(), ElementsAre(v1::REASON_EMPTY));
  *pair.mutable_mask() = MakeData(kBool, {0}).Inline();
  const v1::Summary summary = Answer(pair, R"({"explain": true, "atolRms": 1, "logits": true})");
  EXPECT_THAT(summary.reasons(), ElementsAre(v1::REASON_EMPTY));
  EXPECT_EQ(summary.masked_count(), 300);
  EXPECT_FALSE(summary.has_metrics() || summary.logits().has_mean_kl());
}

TEST_P(Masks, ApplyToTheBaselineToo) {
  v1::Pair pair = Operands{MakeData(kF32, {1.5, 2, -90}), MakeData(kF32, {1, 2, -80})}.Inline();
  *pair.mutable_baseline() = MakeData(kF32, {1.125, kNan, -70}).Inline();
  *pair.mutable_mask() = MakeData(kBool, {1, 0, 1}).Inline();
  const v1::Summary summary = Answer(pair, R"({"rule": "RULE_BASELINE", "ignoreBelow": -50})");
  EXPECT_EQ(summary.baseline().baseline_error(), 0.125);
  EXPECT_THAT(summary.reasons(), ElementsAre(v1::REASON_BASELINE));
}

TEST_P(Masks, KeepGarbageOutOfTheDiagnosis) {
  const Data mask = Pattern();
  Operands operands = Noisy(kF32, kF32, kPairElements, 0);
  int64_t left = 0;
  for (int64_t i = 0; i < kPairElements; ++i) {
    const double garbage = i % 2 == 0 ? kNan : 1e9;
    left += mask.Bits(i) != 0;
    operands.actual.Set(i, mask.Bits(i) == 0 ? garbage : 2 * ModelActual(operands, i));
  }
  v1::Pair pair = operands.Inline();
  *pair.mutable_mask() = mask.Inline();
  const v1::Diagnosis diagnosis = Answer(pair, R"({"explain": true, "atolRms": 0.01})").diagnosis();
  ASSERT_EQ(diagnosis.findings_size(), 1) << diagnosis.DebugString();
  EXPECT_EQ(diagnosis.findings(0).cause(), v1::CAUSE_SCALED);
  EXPECT_GT(diagnosis.first_index(0), kTileElements);
  for (const v1::UlpBin& bin : diagnosis.ulp_histogram()) left -= bin.count();
  EXPECT_EQ(left, 0);
}

INSTANTIATE_TEST_SUITE_P(, Masks, testing::ValuesIn(BackendNames()), ParamName);

// Checks some ranges against NumPy's rule, one element at a time.
void ExpectBroadcasts(DType type, const Dims& own, const Dims& shape, std::mt19937& random) {
  std::vector<uint64_t> bits(CountOf(own));
  for (uint64_t& bit : bits) bit = random() % 2;
  const Data data = MakeBits(type, bits);
  const auto stored = std::make_shared<MemorySource>(
      type, Bytes{reinterpret_cast<const std::byte*>(data.bytes.data())});
  const auto source = MakeMaskSource(stored, type, own, shape).value();
  const std::unique_ptr<Backend> backend = MakeCpuBackend();
  for (int trial = 0; trial < 4; ++trial) {
    const auto first = static_cast<int64_t>(trial == 0 ? 0 : random() % CountOf(shape));
    const int64_t count = CountOf(shape) - first;
    const Bytes bytes = source->ReadOn(*backend, first, count).value();
    for (int64_t i = count - 1; i >= 0; i -= 1 + count / 5000) {
      const Dims index = CoordinatesOf(first + i, shape);
      Dims at(index.end() - std::ssize(own), index.end());
      for (size_t axis = 0; axis < own.size(); ++axis) at[axis] %= own[axis];
      ASSERT_EQ(static_cast<uint64_t>(bytes.data[i]), bits[FlatIndexOf(at, own)])
          << DimsText(own) << " to " << DimsText(shape) << " at " << DimsText(index);
    }
  }
}

TEST(MaskSource, BroadcastsAsNumpyDoes) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 300; ++trial) {
    Dims shape(1 + random() % 4), own(random() % (shape.size() + 1));
    for (int64_t& size : shape) size = static_cast<int64_t>(1 + random() % 6);
    std::transform(shape.end() - std::ssize(own), shape.end(), own.begin(),
                   [&](int64_t size) { return random() % 2 == 0 ? size : 1; });
    ExpectBroadcasts(trial % 2 == 0 ? kBool : kI64, own, shape, random);
  }
  // On several threads, and then too large to be held.
  ExpectBroadcasts(kBool, {300, 1, 700}, {2, 300, 3, 700}, random);
  ExpectBroadcasts(kU8, {1100, 1, 1000}, {2, 1100, 2, 1000}, random);
}

}  // namespace
}  // namespace tensorcmp
