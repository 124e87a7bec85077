// Logits and atol_rms, on every backend, against their definitions in long double.
#include <numeric>

#include "tests/core/model_fixture.h"

namespace tensorcmp {
namespace {

using enum DType;
using testing::HasSubstr;
using Row = std::vector<long double>;

std::vector<size_t> Top(const Row& row, size_t top_k) {
  std::vector<size_t> order(row.size());
  std::iota(order.begin(), order.end(), 0);
  std::erase_if(order, [&](size_t i) { return std::isinf(row[i]); });
  const auto end = order.begin() + static_cast<ptrdiff_t>(std::min(top_k, order.size()));
  std::ranges::partial_sort(order, end, {}, [&](size_t i) { return std::pair(-row[i], i); });
  return {order.begin(), end};
}

Row LogSoftmax(Row row) {
  const long double largest = std::ranges::max(row);
  long double sum = 0;
  for (long double& score : row) sum += std::exp(score -= largest);
  for (long double& score : row) score -= std::log(sum);
  return row;
}

// For rows in which both sides have a finite score, and nothing above that.
void ExpectFigures(const v1::LogitsFigures& got, const Operands& operands, size_t top_k) {
  const int64_t length = operands.shape.back(), rows = operands.actual.size() / length;
  double agreeing = 0, overlap = 0;
  std::vector<double> kls;
  for (int64_t first = 0; first < rows * length; first += length) {
    Row x, r;
    for (int64_t i = first; i < first + length; ++i) {
      x.push_back(ModelActual(operands, i));
      r.push_back(ModelValue(operands.expected.type, operands.expected.Bits(i)));
    }
    const std::vector<size_t> top_x = Top(x, top_k), top_r = Top(r, top_k);
    agreeing += top_x[0] == top_r[0];
    for (const size_t i : top_x) {
      overlap += static_cast<double>(std::ranges::count(top_r, i)) /
                 static_cast<double>(std::max(top_x.size(), top_r.size()));
    }
    const Row q = LogSoftmax(x), p = LogSoftmax(r);
    long double kl = 0;
    for (int64_t i = 0; i < length; ++i) kl += p[i] > -700 ? std::exp(p[i]) * (p[i] - q[i]) : 0;
    kls.push_back(static_cast<double>(kl));
  }
  const auto count = static_cast<double>(rows);
  const double largest = std::ranges::max(kls), slack = 1e-12 * (1 + largest);
  EXPECT_EQ(got.row_count(), rows);
  EXPECT_EQ(got.top1_agreement(), agreeing / count);
  EXPECT_NEAR(got.top_k_overlap(), overlap / count, 1e-12);
  EXPECT_NEAR(got.mean_kl(), std::reduce(kls.begin(), kls.end()) / count, slack);
  EXPECT_NEAR(got.max_kl(), largest, slack);
  EXPECT_NEAR(kls.at(got.worst_row()), largest, slack);
}

class Rows : public ModelTest {
 protected:
  // Expected is minus infinity here and there, and so is actual in half of those places.
  Operands Scores(DType actual, DType expected, int64_t rows, int64_t length, double centre = 0) {
    const auto r = Fill(rows * length, [&](int64_t i) {
      return i % length > 0 && OneIn(9) ? -kInfinity : centre + 3 * Normal();
    });
    const auto x = Fill(rows * length, [&](int64_t i) {
      return std::isinf(r[i]) && OneIn(2) ? centre : r[i] + Normal() / 4;
    });
    return {MakeData(actual, x), MakeData(expected, r), {}, {}, {rows, length}};
  }

  v1::LogitsFigures FiguresOf(const Operands& operands, const std::string& more = "") {
    return Answer(operands.Inline(), R"({"logits": true)" + more + "}").logits();
  }

  // Three equal rows, with `length` - 3 more scores of minus infinity in their middle.
  v1::LogitsFigures OfRow(std::vector<double> x, std::vector<double> r, int64_t length,
                          const std::string& more = "") {
    for (std::vector<double>* row : {&x, &r}) row->insert(row->begin() + 1, length - 3, -kInfinity);
    const auto rows = [&](const std::vector<double>& row) {
      return MakeData(kF64, Fill(3 * length, [&](int64_t i) { return row[i % length]; }));
    };
    return FiguresOf({rows(x), rows(r), {}, {}, {3, length}}, more);
  }
};

TEST_P(Rows, OfAnyLengthMatchTheirDefinition) {
  for (const int64_t length : {1, 8, 31, 32, 33, 257, 4096, 8192, 8193, 20'000}) {
    const int top_k = length == 31 ? 64 : length == 8193 ? 33 : length == 33 ? 1 : 5;
    SCOPED_TRACE(length);
    // Eight bits make many ties.
    for (const DType expected : {kF64, length < 100 ? kF16 : kF32}) {
      const Operands operands =
          Scores(length % 2 ? kF8e5m2 : kBf16, expected, 2 + 9000 / length, length);
      ExpectFigures(FiguresOf(operands, absl::StrCat(R"(, "topK": )", top_k)), operands, top_k);
    }
  }
}

TEST_P(Rows, OfNarrowFloatsHaveTheFiguresOfTheSameValuesInF64) {
  for (int round = 0; round < 24; ++round) {
    const int64_t length = std::array{3, 30, 45, 3001}[round % 4],
                  count = length * (3 + 600 / length);
    const DType type = std::array{kF32, kF16, kF8e4m3fn}[round % 3];
    const auto r =
        Fill(count, [&](int64_t i) { return i > length && OneIn(20) ? kNan : 3 * Normal(); });
    const auto x = Fill(count, [&](int64_t i) { return r[i] + Normal() / 4; });
    const Operands narrow{MakeData(type, x), MakeData(kF32, r), {}, {}, {count / length, length}};
    Operands wide = narrow;
    wide.expected =
        MakeData(kF64, Fill(count, [&](int64_t i) { return ModelPairAt(narrow, i).r; }));
    const Data mask = MakeData(kBool, Fill(count, [&](int64_t) { return !OneIn(4); }));
    const std::string options =
        absl::StrCat(R"({"logits": true, "equalNan": )", round % 5 ? "true" : "false",
                     OneIn(2) ? R"(, "ignoreBelow": -0.3})" : "}");
    const auto figures = [&](const Operands& operands) {
      v1::Pair pair = operands.Inline();
      if (round >= 12) {
        *pair.mutable_mask() = mask.Inline();
        *pair.mutable_mask()->mutable_shape() = pair.expected().shape();
      }
      return Answer(pair, options).logits();
    };
    const v1::LogitsFigures got = figures(narrow), wanted = figures(wide);
    SCOPED_TRACE(round);
    EXPECT_GT(wanted.max_kl(), 0);
    EXPECT_EQ(got.top1_agreement(), wanted.top1_agreement());
    EXPECT_NEAR(got.top_k_overlap(), wanted.top_k_overlap(), 1e-12);
    EXPECT_THAT(got.mean_kl(), testing::DoubleNear(wanted.mean_kl(), 1e-12));
    EXPECT_EQ(got.worst_row(), wanted.worst_row());
  }
}

TEST_P(Rows, AreStableAtAnyMagnitude) {
  for (const double centre : {-1e9, 1e4, 1e15}) {
    const Operands operands = Scores(kF64, kF64, 2, 9000, centre);
    ExpectFigures(FiguresOf(operands), operands, 5);
  }
  for (const int64_t length : {3, 40, 9000}) {
    const v1::LogitsFigures far = OfRow({1e308, -1e308, 0}, {-1e300, -1e308, -1e305}, length);
    EXPECT_EQ(far.max_kl(), 0);
    EXPECT_EQ(OfRow({0, 0, 1e300}, {1e300, 0, 0}, length).max_kl(), 1e300);
  }
}

// Where fp64 is slow, these are weighed in pairs of floats.
TEST_P(Rows, OfFloatsKeepTheirAccuracyAtAnySpread) {
  for (const int64_t length : {7, 300, 9000}) {
    for (const double spread : {1e-6, 0.3, 30.0, 300.0}) {
      const auto r = Fill(3 * length, [&](int64_t) { return 17 + spread * Normal(); });
      for (const double noise : {1e-6, 1.0, 3e4}) {
        SCOPED_TRACE(absl::StrCat(length, " ", spread, " ", noise));
        const auto x = Fill(3 * length, [&](int64_t i) { return r[i] - 5 + noise * Normal(); });
        const Operands operands{MakeData(kF32, x), MakeData(kF32, r), {}, {}, {3, length}};
        ExpectFigures(FiguresOf(operands), operands, 5);
      }
      const Data same = MakeData(kF32, r);
      EXPECT_EQ(FiguresOf({same, same, {}, {}, {3, length}}).max_kl(), 0);
    }
  }
  // A weight below the range of floats still counts, where actual has put its element far down.
  const auto kl = [&](double last) {
    return FiguresOf({MakeData(kF32, {0, last}), MakeData(kF32, {0, -90}), {}, {}, {1, 2}})
        .max_kl();
  };
  EXPECT_NEAR(kl(-0x1p127), std::exp(-90) * 0x1p127, 1e-12);
  EXPECT_EQ(kl(-kInfinity), kInfinity);
}

TEST_P(Rows, MayBeQuantized) {
  Operands operands = Noisy(kI8, kF32, 600, 0.1);
  operands.shape = {6, 100};
  operands.scales[kActual] = {{2, 100}, MakeData(kF32, {0.5, 1, 2})};
  ExpectFigures(FiguresOf(operands), operands, 5);
}

TEST_P(Rows, TiesGoToTheLowestIndex) {
  for (const int64_t length : {3, 40, 9000}) {
    EXPECT_EQ(OfRow({1, 1, 1}, {2, 1, 0}, length).top1_agreement(), 1);
    EXPECT_EQ(OfRow({1, 1, 1}, {0, 2, 2}, length).top1_agreement(), 0);
    EXPECT_EQ(OfRow({1, 1, 1}, {0, 2, 2}, length, R"(, "topK": 2)").top_k_overlap(), 0.5);
    const v1::LogitsFigures same = OfRow({1, 2, 3}, {1, 2, 3}, length);
    EXPECT_EQ(same.max_kl(), 0);
    EXPECT_EQ(same.worst_row(), 0);
    EXPECT_EQ(same.top_k_overlap(), 1);
  }
}

TEST_P(Rows, ThatAreNoDistributionNeverLookGood) {
  constexpr double kNone = -kInfinity;
  for (const int64_t length : {3, 40, 9000}) {
    SCOPED_TRACE(length);
    for (const v1::LogitsFigures& broken :
         {OfRow({3, 2, kNan}, {3, 2, 1}, length), OfRow({kNan, 2, 1}, {kNan, 2, 1}, length),
          OfRow({kInfinity, 2, 1}, {kInfinity, 2, 1}, length),
          OfRow({kNone, kNone, kNone}, {3, 2, 1}, length),
          OfRow({3, 2, 1}, {kNone, kNone, kNone}, length)}) {
      EXPECT_EQ(broken.row_count(), 3);
      EXPECT_EQ(broken.top1_agreement() + broken.top_k_overlap(), 0);
      EXPECT_EQ(broken.mean_kl(), kInfinity);
    }
    EXPECT_EQ(OfRow({0, 0, kNone}, {0, 0, -699}, length).max_kl(), kInfinity);
    EXPECT_EQ(OfRow({0, 0, kNone}, {0, 0, -701}, length).max_kl(), 0);
    EXPECT_EQ(OfRow({kNan, 2, 1}, {kNan, 2, 1}, length, R"(, "equalNan": true)").max_kl(), 0);
    const v1::LogitsFigures none = OfRow({kNone, kNone, kNone}, {kNone, kNone, kNone}, length);
    EXPECT_EQ(none.row_count(), 0);
    EXPECT_FALSE(none.has_top1_agreement());
  }
}

TEST_P(Rows, AndAtolRmsAreTheSameForAnyChunks) {
  Operands operands = Scores(kBf16, kF32, 9, 3001);
  const Data mask = MakeData(kBool, Fill(9 * 3001, [&](int64_t) { return !OneIn(5); }));
  v1::Pair pair = operands.Inline();
  *pair.mutable_mask() = mask.Inline();
  *pair.mutable_mask()->mutable_shape() = pair.expected().shape();
  *pair.mutable_options() = FromJson<v1::Options>(R"({"logits": true, "atolRms": 0.1})");
  const v1::Summary whole = Answer(pair, "{}");
  for (const int64_t largest : {300, 9000, 40'000}) {
    v1::Summary summary = Streamed(pair, largest, {kExpected, kMask});
    for (const Role role : {kActual, kExpected, kMask}) SetRoute(summary, role, v1::ROUTE_INLINE);
    EXPECT_EQ(summary.SerializeAsString(), whole.SerializeAsString()) << summary.error().message();
  }
  EXPECT_THAT(Streamed(pair, 9000, {kActual, kExpected, kMask}).error().message(),
              HasSubstr("with auto or atol_rms, expected and the mask come first by themselves"));

  long double squares = 0, count = 0;
  for (int64_t i = 0; i < mask.size(); ++i) {
    const long double r = ModelValue(kF32, operands.expected.Bits(i));
    if (mask.Bits(i) != 0 && std::isfinite(r)) squares += r * r, ++count;
    if (mask.Bits(i) == 0) operands.actual.Set(i, -kInfinity), operands.expected.Set(i, -kInfinity);
  }
  EXPECT_NEAR(whole.options().atol(), 0.1 * std::sqrt(squares / count), 1e-12);
  ExpectFigures(whole.logits(), operands, 5);
  pair.mutable_options()->clear_atol_rms();
  pair.mutable_options()->set_atol(whole.options().atol());
  EXPECT_EQ(Answer(pair, "{}").worst().value(), whole.worst().value());
}

TEST_P(Rows, AtolRmsFollowsExpectedAlone) {
  const auto atol = [&](const Operands& operands, const std::string& more = "") {
    return Answer(operands.Inline(), R"({"atolRms": 0.5)" + more + "}").options().atol();
  };
  const Data wild = MakeData(kF32, {kNan, 1e30, 5, -1e9});
  EXPECT_EQ(atol({wild, MakeData(kF32, {1, 7, kNan, -kInfinity})}), 2.5);
  EXPECT_EQ(atol({wild, MakeData(kF32, {1, 7, -1e9, -1e9})}, R"(, "ignoreBelow": -1e4)"), 2.5);
  EXPECT_EQ(atol({wild, MakeData(kF32, {0, 0, 0, 0})}), 0);
  Operands scaled{wild, MakeData(kI8, {3, 3, 5, 5}), {}, {}, {4}};
  scaled.scales[kExpected] = {{2}, MakeData(kF32, {0.5, 1.75}), MakeData(kI8, {1, 1}), 2};
  EXPECT_EQ(atol(scaled), 5);
  EXPECT_FALSE(Answer(scaled.Inline(), R"({"atolRms": 1, "steps": 2})").options().has_atol_rms());
  const Data huge = MakeData(kF64, {1e200});
  EXPECT_DOUBLE_EQ(atol({huge, huge}), 5e199);
}

INSTANTIATE_TEST_SUITE_P(, Rows, testing::ValuesIn(BackendNames()), ParamName);

}  // namespace
}  // namespace tensorcmp
