// The rule auto, on every backend. Its figures are held to the manual's, worked out in long double.
#include "core/summary/auto.h"

#include <map>

#include "tests/core/model_fixture.h"

namespace tensorcmp {
namespace {

using enum DType;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// This is what the manual derives from a pair's types.
struct Arithmetic {
  std::string_view precision;
  int bits;
  long double u, tiny;
  std::array<bool, 2> is_coarse{};
};

constexpr Arithmetic kInF64 = {"f64", 52, 0x1p-36L, 0x1p-1022L},
                     kInF32 = {"f32", 23, 0x1p-18L, 0x1p-126L};
constexpr Arithmetic kInF16 = {"f16", 10, 0x1p-11L, 0x1p-14L},
                     kInBf16 = {"bf16", 7, 0x1p-8L, 0x1p-126L};

Arithmetic Coarsely(Arithmetic arithmetic, bool actual, bool expected = false) {
  arithmetic.is_coarse = {actual, expected};
  return arithmetic;
}

struct ManualFigure {
  long double value = 0, limit = 0;
  int64_t index = 0;
};
using ManualFigures = std::map<v1::AutoFigure, ManualFigure>;

long double PowerAt(long double value, long double least) {
  return value == 0 ? least : std::max(std::ldexp(1.0L, std::ilogb(value)), least);
}

long double StepAt(const Operands& operands, Role side, const ModelPair& p) {
  const TypeInfo& info = Info((side == kActual ? operands.actual : operands.expected).type);
  if (operands.scales[side]) return *p.step;
  if (!IsFloat(info.type)) return 1;
  return std::ldexp(PowerAt(p.r, std::ldexp(1.0L, info.min_exponent)), -info.fraction_bits);
}

// Expected's values of at most -8192 are taken for fills.
ManualFigures ByTheManual(const Operands& operands, const Arithmetic& a,
                          const std::optional<Data>& mask) {
  using std::abs, std::sqrt;
  std::map<int64_t, ModelPair> pairs;
  long double squares = 0, counted = 0;
  for (int64_t i = 0; i < operands.actual.size(); ++i) {
    const ModelPair p = ModelPairAt(operands, i);
    if (mask && mask->Bits(i) == 0) continue;
    if (std::isfinite(p.r) && p.r > -8192) squares += std::pow<long double>(p.r, 2), ++counted;
    if (p.finite()) pairs[i] = p;
  }
  const long double s = sqrt(squares / counted) + a.tiny;
  ManualFigures figures;
  std::map<int64_t, std::array<long double, 3>> rows;
  long double n = 0, dd = 0, hh = 0, rr = 0, r4 = 0, slope = 0, sizable = 0, lost = 0,
              differing = 0;
  long double one_sided[2][2] = {};
  const auto offer = [&](v1::AutoFigure name, long double value, int64_t index) {
    if (value > figures[name].value * (1 + 1e-17L)) figures[name] = {value, 0, index};
  };
  for (const auto& [i, p] : pairs) {
    const long double r = p.r, d = p.d, ulp = std::ldexp(PowerAt(r, a.tiny), -a.bits);
    long double h = 0;
    for (const Role side : kSides) h += a.is_coarse[side] ? StepAt(operands, side, p) / 2 : 0;
    const long double e = std::max(abs(d) - h, 0.0L);
    offer(v1::AUTO_FIGURE_ELEMENT, e / (abs(r) + s), i);
    if (r <= -8192) continue;
    long double along = std::copysign(e, d);
    if (!p.parts.empty()) {
      along =
          r == 0 ? 0 : p.parts[0][2] * (p.parts[0][1] / r) + p.parts[1][2] * (p.parts[1][1] / r);
    }
    ++n, dd += d * d, hh += h * h, rr += r * r, r4 += std::pow(r, 4), differing += d != 0;
    slope += std::nearbyint(along / ulp) * ulp * r;
    if (abs(r) >= std::max(a.tiny, s * 0x1p-18L)) ++sizable, lost += e > abs(r) / 2;
    const long double step = a.is_coarse[kActual] ? StepAt(operands, kActual, p) : ulp;
    one_sided[0][abs(d) > step / 2] += abs(d) < step && d * std::copysign(1.0L, r) < 0;
    one_sided[1][abs(d) > step / 2] += abs(d) < step && d < 0 && !IsFloat(operands.actual.type);
    auto& row = rows[operands.shape.size() < 2 ? i : i / operands.shape.back()];
    row[0] += e * e, row[1] += r * r, ++row[2];
  }
  std::erase_if(rows, [](const auto& row) { return row.second[2] < 16; });
  for (const auto& [index, row] : rows) {
    offer(v1::AUTO_FIGURE_ROW, sqrt(row[0] / row[2]) / (sqrt(row[1] / row[2]) + s / 256 + a.tiny),
          index);
    figures[v1::AUTO_FIGURE_ROW].limit = 0.25;
  }
  const bool both = a.is_coarse[kActual] && a.is_coarse[kExpected];
  const long double noise = sqrt(dd / n) / s,
                    forgiven = sqrt(hh / n) / s * (both ? std::min(1.0L, 0.5 + 2 / sqrt(n)) : 1);
  const long double noise_limit = std::min(2.5 * a.u + forgiven, 0.5L);
  figures[v1::AUTO_FIGURE_NOISE] = {noise, noise_limit};
  figures[v1::AUTO_FIGURE_ELEMENT].limit =
      std::max(10 * a.u, 20 * (std::min(noise, noise_limit) - forgiven));
  const long double spread =
      0.25 + 2 * sqrt(r4) / rr + 0.5 / sqrt(std::max<size_t>(rows.size(), 1));
  figures[v1::AUTO_FIGURE_SLOPE] = {abs(slope) / n / s / s, a.u * spread};
  if (sizable > 0) figures[v1::AUTO_FIGURE_LOST] = {lost / sizable, 0.25 + 1 / sizable};
  if (!pairs.begin()->second.parts.empty() ||
      (!a.is_coarse[kActual] && Info(operands.actual.type).fraction_bits != a.bits)) {
    return figures;
  }
  ManualFigure& truncated = figures[v1::AUTO_FIGURE_TRUNCATED] = {0, 0.95};
  for (const auto& [under, over] : one_sided) {
    if (std::min(under, over) >= std::max(16.0L, differing / 4))
      truncated.value = (under + over) / differing;
  }
  return figures;
}

class Auto : public ModelTest {
 protected:
  v1::Summary Judge(const Operands& operands, const std::string& more = "",
                    const std::optional<Data>& baseline = {},
                    const std::optional<Data>& mask = {}) {
    return Answer(PairOf(operands, baseline, mask), R"({"rule": "RULE_AUTO")" + more + "}");
  }

  static v1::Pair PairOf(const Operands& operands, const std::optional<Data>& baseline,
                         const std::optional<Data>& mask) {
    v1::Pair pair = operands.Inline();
    for (const auto& [role, data] : {std::pair(kBaseline, baseline), {kMask, mask}}) {
      if (!data) continue;
      MutableOperand(pair, role) = data->Inline();
      if (!operands.shape.empty())
        *MutableOperand(pair, role).mutable_shape() = pair.expected().shape();
    }
    return pair;
  }

  // Actual is change(expected, index), rounded.
  Operands Changed(DType actual, DType expected, const Dims& shape,
                   const std::function<double(double, int64_t)>& change, double size = 1) {
    const auto r = Fill(CountOf(shape), [&](int64_t) { return size * Normal(); });
    const auto x = Fill(CountOf(shape), [&](int64_t i) { return change(r[i], i); });
    return {MakeData(actual, x), MakeData(expected, r), {}, {}, shape};
  }

  Operands Disturbed(DType actual, DType expected, const Dims& shape, double noise,
                     double size = 1) {
    return Changed(
        actual, expected, shape, [&](double r, int64_t) { return r + size * noise * Normal(); },
        size);
  }

  // Both sides hold values in 32nds, and `round` makes actual's codes.
  Operands InInt8(const std::function<double(double)>& round, bool both = false) {
    const auto r = Fill(5000, [&](int64_t) { return std::clamp(Normal(), -3.5, 3.5); });
    const auto codes = [&](const auto& make) {
      return MakeData(kI8, Fill(5000, [&](int64_t i) { return make(32 * r[i]); }));
    };
    Operands operands{codes(round), both ? codes(Nearest) : MakeData(kF32, r), {}, {}, {50, 100}};
    operands.scales[kActual] = {{50, 100}, MakeData(kF32, {0x1p-5})};
    if (both) operands.scales[kExpected] = operands.scales[kActual];
    return operands;
  }

  static double Nearest(double value) { return std::nearbyint(value); }

  static std::vector<v1::AutoFigure> Failed(const v1::Summary& summary) {
    std::vector<v1::AutoFigure> failed;
    for (const v1::AutoCheck& check : summary.auto_().checks()) {
      if (check.value() > check.limit()) failed.push_back(check.figure());
    }
    EXPECT_EQ(failed.empty(), summary.verdict() == v1::VERDICT_PASS) << summary.DebugString();
    return failed;
  }

  void ExpectTheManuals(const Operands& operands, const Arithmetic& arithmetic,
                        const std::string& more = "", const std::optional<Data>& mask = {}) {
    SCOPED_TRACE(absl::StrCat(Info(operands.actual.type).name, " against ",
                              Info(operands.expected.type).name, " ", DimsText(operands.shape)));
    const v1::Summary summary = Judge(operands, more, {}, mask);
    const ManualFigures wanted = ByTheManual(operands, arithmetic, mask);
    EXPECT_EQ(summary.options().precision(), arithmetic.precision);
    EXPECT_EQ(summary.auto_().checks_size(), wanted.size());
    for (const auto& [name, figure] : wanted) {
      SCOPED_TRACE(v1::AutoFigure_Name(name));
      const v1::AutoCheck& check = CheckOf(summary.auto_(), name);
      EXPECT_NEAR(check.value(), figure.value, 1e-9 * std::max(figure.value, figure.limit));
      EXPECT_NEAR(check.limit(), figure.limit, 1e-9 * figure.limit);
      const Dims index(check.index().begin(), check.index().end());
      const Dims shape(operands.shape.begin(), operands.shape.begin() + std::ssize(index));
      EXPECT_EQ(FlatIndexOf(index, shape), figure.index);
    }
  }
};

TEST_P(Auto, HasTheManualsFiguresForEveryKindOfType) {
  const Dims shape = {3, 7, 411};
  ExpectTheManuals(Disturbed(kBf16, kF32, shape, 2e-3), kInBf16);
  ExpectTheManuals(Disturbed(kF32, kBf16, shape, 0.3), kInBf16);
  ExpectTheManuals(Disturbed(kF16, kF64, shape, 1e-4, 1e-4), kInF16);
  ExpectTheManuals(Disturbed(kF32, kF32, shape, 1e-6, 1e-30), kInF32);
  ExpectTheManuals(Disturbed(kF32, kI32, shape, 0.1, 100), kInF32);
  ExpectTheManuals(Disturbed(kC64, kC128, shape, 1e-3), kInF32);
  ExpectTheManuals(Disturbed(kF8e4m3fn, kF32, shape, 0.01), Coarsely(kInBf16, true));
  ExpectTheManuals(Disturbed(kF8e4m3fn, kF8e5m2, shape, 0.2), Coarsely(kInBf16, true, true));
  ExpectTheManuals(Disturbed(kF16, kF8e5m2, shape, 0.2),
                   Coarsely({"bf16", 7, 0x1p-8L, 0x1p-14L}, false, true));
  ExpectTheManuals(Disturbed(kF4e2m1, kF8e5m2fnuz, shape, 0.3), Coarsely(kInBf16, true, true));
  ExpectTheManuals(Disturbed(kI16, kF32, shape, 0, 1000), Coarsely(kInF32, true));
  ExpectTheManuals(Disturbed(kBf16, kF64, shape, 1e-3), Coarsely(kInF32, true),
                   R"(, "precision": "f32")");
  ExpectTheManuals(InInt8([](double q) { return std::floor(q); }), Coarsely(kInBf16, true));
  ExpectTheManuals(InInt8([](double q) { return q * 0.9; }, true), Coarsely(kInBf16, true, true));
}

TEST_P(Auto, HasThemForNarrowFloatsWithAnyErrorsRowsAndGaps) {
  struct Kind {
    DType actual, expected;
    Arithmetic arithmetic;
    double least_size, largest_size;
  };
  const Arithmetic bf16_in_f16s_range = {"bf16", 7, 0x1p-8L, 0x1p-14L};
  const Kind kinds[] = {{kF32, kF32, kInF32, 1e-25, 500},
                        {kBf16, kBf16, kInBf16, 1e-25, 500},
                        {kBf16, kF32, kInBf16, 1e-25, 500},
                        {kF16, kF32, kInF16, 1e-5, 100},
                        {kBf16, kF32, Coarsely(kInF32, true), 1e-12, 500},
                        {kF8e4m3fn, kF32, Coarsely(kInBf16, true), 1e-2, 10},
                        {kF8e4m3fn, kF8e4m3fn, Coarsely(kInBf16, true, true), 1e-1, 10},
                        {kF16, kF8e5m2, Coarsely(bf16_in_f16s_range, false, true), 1e-2, 10}};
  for (size_t round = 0; round < 6 * std::size(kinds); ++round) {
    const Kind& kind = kinds[round % std::size(kinds)];
    const int64_t length = std::array{9, 16, 21, 64, 257, 4200}[round / std::size(kinds)];
    const double size = std::array{kind.least_size, 1.0, kind.largest_size}[Below(3)];
    const double noise = std::array{0.0, 1e-7, 1e-3, 0.05, 1.0}[Below(5)],
                 shrink = OneIn(2) ? 1 : 0.997;
    const Dims shape = {2 + 8200 / length, length};
    Operands operands = Changed(
        kind.actual, kind.expected, shape,
        [&](double r, int64_t) { return r * shrink + size * noise * Normal(); }, size);
    for (int64_t i = 5000; i < 6000; i += 1 + Below(30)) {
      const double value = std::array{0.0, -0.0, kNan, size * 1e-9}[Below(4)];
      operands.expected.Set(i, value);
      if (!OneIn(3)) operands.actual.Set(i, value);
    }
    std::optional<Data> mask;
    if (OneIn(3)) mask = MakeData(kBool, Fill(CountOf(shape), [&](int64_t) { return !OneIn(8); }));
    SCOPED_TRACE(absl::StrCat("round ", round, ": size ", size, ", noise ", noise));
    ExpectTheManuals(operands, kind.arithmetic,
                     absl::StrCat(R"(, "precision": ")", kind.arithmetic.precision, "\""), mask);
  }
}

TEST_P(Auto, HasThemAtAnyMagnitudeOfF64) {
  for (const double size : {1e-300, 1e-140, 1e140, 1e306}) {
    Operands operands = Disturbed(kF64, kF64, {2, 300}, 1e-3, size);
    for (Data* side : {&operands.actual, &operands.expected}) {
      for (int i = 0; i < 600; ++i) side->Set(i, std::abs(ModelValue(kF64, side->Bits(i))));
    }
    ExpectTheManuals(operands, kInF64);
  }
}

TEST_P(Auto, HasThemForRowsOfAnyLength) {
  for (const Dims& shape : std::vector<Dims>{
           {1}, {700}, {60, 15}, {600, 16}, {300, 33}, {40, 256}, {2, 8192}, {2, 20'001}}) {
    ExpectTheManuals(Disturbed(kBf16, kF32, shape, 0.01), kInBf16);
  }
}

TEST_P(Auto, LeavesMaskedAndNonFinitePairsAndFillsOut) {
  for (const DType expected : {kF32, kF64}) {
    Operands operands = Disturbed(kBf16, expected, {300, 40}, 0.01);
    const Data mask =
        MakeData(kBool, Fill(12'000, [&](int64_t i) { return i > 700 && !OneIn(2); }));
    for (int64_t i = 9000; i < 11'000; i += 1 + Below(9)) {
      const double value = i < 10'000 ? -1e9 : OneIn(2) ? kNan : -kInfinity;
      operands.actual.Set(i, value), operands.expected.Set(i, value);
    }
    ExpectTheManuals(operands, kInBf16, R"(, "equalNan": true)");
    ExpectTheManuals(operands, kInBf16, "", mask);
  }
}

TEST_P(Auto, GivesTheSameBitsForAnyChunks) {
  const Dims shape = {5, 17'001};
  const Operands operands = Disturbed(kBf16, kF32, shape, 0.01);
  const Data mask =
      MakeData(kBool, Fill(CountOf(shape), [&](int64_t i) { return i < 9000 || !OneIn(5); }));
  const Data good =
      MakeData(kF16, Fill(mask.size(), [&](int64_t i) { return ModelActual(operands, i) * 1.01; }));
  v1::Pair pair = PairOf(operands, good, mask);
  pair.mutable_options()->set_rule(v1::RULE_AUTO);
  const v1::Summary whole = Answer(pair, "{}");
  ASSERT_EQ(whole.auto_().checks_size(), 6);
  v1::Summary summary = Streamed(pair, 20'000, {kExpected, kMask});
  for (const Role role : {kActual, kExpected, kBaseline, kMask})
    SetRoute(summary, role, v1::ROUTE_INLINE);
  EXPECT_EQ(summary.SerializeAsString(), whole.SerializeAsString());
}

TEST_P(Auto, EachFigureCatchesWhatTheOthersMiss) {
  const auto failed = [&](const std::function<double(double, int64_t)>& change) {
    return Failed(Judge(Changed(kBf16, kF32, {100, 64}, change)));
  };
  EXPECT_THAT(failed([](double r, int64_t) { return r; }), IsEmpty());
  EXPECT_THAT(failed([](double r, int64_t i) { return r + (i == 77 ? 0.3 : 0); }),
              ElementsAre(v1::AUTO_FIGURE_ELEMENT));
  EXPECT_THAT(failed([](double r, int64_t i) { return r + (i % 2 == 0 ? 0.02 : -0.02); }),
              ElementsAre(v1::AUTO_FIGURE_NOISE));
  EXPECT_THAT(failed([](double r, int64_t) { return r * 1.004; }),
              ElementsAre(v1::AUTO_FIGURE_SLOPE));

  // Small values are zeroed: first one row of them, and then most of every row.
  for (const auto figure : {v1::AUTO_FIGURE_ROW, v1::AUTO_FIGURE_LOST}) {
    Operands operands = Disturbed(kBf16, kF32, {100, 64}, 0);
    for (int i = 0; i < 6400; ++i) {
      if (figure == v1::AUTO_FIGURE_ROW ? i / 64 != 21 : i % 3 == 0) continue;
      operands.actual.Set(i, 0), operands.expected.Set(i, 0.004 * Normal());
    }
    EXPECT_THAT(Failed(Judge(operands)), ElementsAre(figure));
  }
  EXPECT_THAT(Failed(Judge(InInt8(Nearest))), IsEmpty());
  EXPECT_THAT(Failed(Judge(InInt8([](double q) { return std::floor(q); }))),
              ElementsAre(v1::AUTO_FIGURE_TRUNCATED));
}

TEST_P(Auto, TwoQuantizedSidesMayDifferByAStepOnlyHereAndThere) {
  EXPECT_THAT(Failed(Judge(InInt8([&](double q) { return Nearest(q + 0.2 * Normal()); }, true))),
              IsEmpty());
  EXPECT_THAT(Failed(Judge(InInt8([](double q) { return Nearest(q) + 1; }, true))),
              ElementsAre(v1::AUTO_FIGURE_NOISE));
}

TEST_P(Auto, NeverPassesZerosForData) {
  const auto zeros = [](double, int64_t) { return 0; };
  for (const DType type : {kF64, kF32, kBf16, kF8e4m3fn, kF4e2m1, kI8, kC64}) {
    for (const char* more : {"", R"(, "precision": "f16")", R"(, "precision": "f4e2m1")"}) {
      EXPECT_EQ(Judge(Changed(type, kF32, {200}, zeros, 1e-6), more).verdict(), v1::VERDICT_FAIL)
          << Info(type).name << more;
    }
  }
  Operands swallowed{
      MakeData(kI8, {100, -70, 0, 0}), MakeData(kF32, {100, -70, 3, 4}), {}, {}, {4}};
  swallowed.scales[kActual] = {{2}, MakeData(kF32, {1, 50})};
  EXPECT_THAT(Judge(swallowed).reasons(), ElementsAre(v1::REASON_TOLERANCE_EXCEEDS_DATA));
}

TEST_P(Auto, AFillMaySaturateButNotBeLostOrHideAnything) {
  const auto verdict = [&](const std::vector<double>& x) {
    return Judge({MakeData(kF16, x), MakeData(kF64, {1, 2, -1.7e308})}).verdict();
  };
  EXPECT_EQ(verdict({1, 2, -65504}), v1::VERDICT_PASS);
  EXPECT_EQ(verdict({1, 2, 3}), v1::VERDICT_FAIL);
  EXPECT_EQ(verdict({1, 2.1, -65504}), v1::VERDICT_FAIL);
  EXPECT_EQ(verdict({1, kNan, -65504}), v1::VERDICT_FAIL);
}

TEST_P(Auto, IntegersMustBeEqualUnlessTheBaselinesAreNot) {
  const Data big = MakeBits(kI64, {(uint64_t{1} << 60) + 1, 5}),
             next = MakeBits(kI64, {uint64_t{1} << 60, 5});
  EXPECT_THAT(Judge({next, big}).reasons(), ElementsAre(v1::REASON_MISMATCH));
  EXPECT_THAT(Judge({next, big}, "", big).reasons(), ElementsAre(v1::REASON_AUTO));
  EXPECT_EQ(Judge({next, big}, "", next).verdict(), v1::VERDICT_PASS);
}

TEST_P(Auto, NamesTheNarrowerPrecisionThatWouldExplainTheErrors) {
  for (const auto& [noise, name] : {std::pair(3e-4, "tf32"), {3e-3, "bf16"}, {0.5, ""}}) {
    const Operands operands = Disturbed(kF32, kF64, {30, 100}, noise);
    const v1::Summary summary = Judge(operands);
    EXPECT_EQ(summary.verdict(), v1::VERDICT_FAIL);
    EXPECT_EQ(summary.auto_().explained_by(), name);
    if (*name == 0) continue;
    EXPECT_THAT(Failed(Judge(operands, absl::StrCat(R"(, "precision": ")", name, "\""))),
                IsEmpty());
  }
  const Operands scaled = Changed(kBf16, kF32, {3000}, [](double r, int64_t) { return 1.01 * r; });
  EXPECT_EQ(Judge(scaled).auto_().explained_by(), "");
}

TEST_P(Auto, ABaselineSetsTheLimitsUnlessItWouldAllowAnything) {
  Operands operands = Disturbed(kBf16, kF32, {30, 100}, 0.03);
  const auto run = [&](double noise) {
    return MakeData(kBf16, Fill(3000, [&](int64_t i) {
                      return ModelPairAt(operands, i).r + noise * Normal();
                    }));
  };
  EXPECT_THAT(Failed(Judge(operands)), testing::Contains(v1::AUTO_FIGURE_NOISE));
  EXPECT_THAT(Failed(Judge(operands, "", run(0.012))), testing::Contains(v1::AUTO_FIGURE_NOISE));
  Data good = run(0.03);
  const v1::Summary summary = Judge(operands, "", good);
  EXPECT_THAT(Failed(summary), IsEmpty());
  const ManualFigures own =
      ByTheManual({good, operands.expected, {}, {}, operands.shape}, kInBf16, {});
  for (const auto& [figure, factor] :
       {std::pair(v1::AUTO_FIGURE_NOISE, 2), {v1::AUTO_FIGURE_ROW, 3}}) {
    EXPECT_NEAR(CheckOf(summary.auto_(), figure).limit(), factor * own.at(figure).value, 1e-12);
  }
  EXPECT_THAT(Judge(operands, "", run(0.3)).error().message(), HasSubstr("would allow anything"));
  good.Set(5, kNan), operands.actual.Set(5, kNan);
  EXPECT_THAT(Judge(operands, "", good).error().message(), HasSubstr("no known-good run"));
  operands.expected.Set(5, kNan);
  EXPECT_THAT(Failed(Judge(operands, R"(, "equalNan": true)", good)), IsEmpty());
}

TEST_P(Auto, AFailedToleranceSaysWhetherAutoWouldPass) {
  for (const double fill : {1.0, -1e9}) {
    for (const double noise : {1e-3, 0.05}) {
      Operands operands = Disturbed(kBf16, kF32, {30, 100}, noise);
      operands.actual.Set(7, fill), operands.expected.Set(7, fill);
      const v1::Summary summary = Answer(operands.Inline(), R"({"explain": true})");
      EXPECT_EQ(summary.verdict(), v1::VERDICT_FAIL);
      EXPECT_EQ(summary.diagnosis().passes_auto(), noise < 0.01) << fill;
    }
  }
  const std::string tight = R"({"explain": true, "steps": 0.1})";
  EXPECT_TRUE(Answer(InInt8(Nearest).Inline(), tight).diagnosis().passes_auto());
  EXPECT_FALSE(
      Answer(InInt8([](double q) { return q / 2; }).Inline(), tight).diagnosis().passes_auto());
}

INSTANTIATE_TEST_SUITE_P(, Auto, testing::ValuesIn(BackendNames()), ParamName);

}  // namespace
}  // namespace tensorcmp
