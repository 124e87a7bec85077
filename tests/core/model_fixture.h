// Runs cases on one backend, and holds each summary to the model.
#pragma once

#include <functional>
#include <random>

#include "core/pass/unary.h"
#include "core/tensor/roles.h"
#include "tests/core/model.h"

namespace tensorcmp {

inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

// The options of every rule but bitwise and dot-product, which restrict the types.
inline std::vector<std::string> AnyTypeRules() {
  return {"{}",
          R"({"atol": 0, "rtol": 0.01, "equalNan": true, "maxMismatchFraction": 0.4})",
          R"({"rule": "RULE_EITHER", "atol": 0.3, "rtol": 0.02})",
          R"({"rule": "RULE_ULP", "ulps": 1.5})",
          R"({"rule": "RULE_EXACT"})",
          R"({"rule": "RULE_NONE", "require": ["finiteCount>=0"]})",
          R"({"rule": "RULE_NNFW", "nnfwTolerance": 3})",
          R"({"rule": "RULE_MINDSPORE"})"};
}

class ModelTest : public BackendTest {
 protected:
  // Compares all the cases in one call.
  std::vector<v1::Summary> Check(const std::vector<Operands>& cases, const std::string& options) {
    ReportBuilder builder;
    Comparison comparison(backend(), {[&](const v1::CompareStreamResponse& response) {
                            builder.Add(response);
                            return absl::OkStatus();
                          }});
    absl::Status status = comparison.SetOptions(FromJson<v1::Options>(options));
    for (const Operands& operands : cases) {
      status.Update(comparison.Begin(std::make_shared<v1::Pair>(operands.Inline())));
    }
    status.Update(comparison.Finish(std::ssize(cases)));
    EXPECT_EQ(status, absl::OkStatus());
    const Report report = builder.Finish(std::ssize(cases)).value();
    for (int i = 0; i < report.summaries_size() && !HasFailure(); ++i) {
      SCOPED_TRACE(absl::StrCat("case ", i, ", ", Info(cases[i].actual.type).name, " against ",
                                Info(cases[i].expected.type).name, ", ", options));
      ExpectMatchesModel(report.summaries(i), FromJson<v1::Options>(options), cases[i]);
    }
    return {report.summaries().begin(), report.summaries().end()};
  }

  // The summary of one pair.
  v1::Summary Answer(const v1::Pair& pair, const std::string& options) {
    v1::CompareRequest request;
    *request.add_pairs() = pair;
    *request.mutable_options() = FromJson<v1::Options>(options);
    return CompareUnary(backend(), request).value().summaries(0);
  }

  // Sends every operand in chunks of up to `largest` elements, in the rounds that atol_rms needs.
  v1::Summary Streamed(const v1::Pair& whole, int64_t largest, std::vector<Role> first_round) {
    ReportBuilder builder;
    Comparison comparison(backend(), {[&](const v1::CompareStreamResponse& response) {
                            builder.Add(response);
                            return absl::OkStatus();
                          }});
    const auto header = std::make_shared<v1::Pair>(whole);
    std::vector<Role> all = {kActual, kExpected, kMask};
    if (whole.has_baseline()) all.push_back(kBaseline);
    for (const Role role : all) MutableOperand(*header, role).mutable_streamed();
    absl::Status status = comparison.Begin(header);
    const int64_t count = std::ssize(whole.mask().data());
    for (const std::vector<Role>& round : {std::move(first_round), all}) {
      for (int64_t first = 0, size = 0; first < count; first += size) {
        size = 1 + Below(largest);
        const auto chunk = std::make_shared<v1::Chunk>();
        chunk->set_first_element(first);
        for (const Role role : round) {
          const v1::Operand& operand = *OperandsOf(whole)[role];
          const int64_t each = SizeBytes(FromWire(operand.dtype()));
          MutableBytes(*chunk, role) = operand.data().substr(first * each, size * each);
        }
        status.Update(comparison.Feed(chunk));
      }
    }
    status.Update(comparison.Finish(1));
    EXPECT_EQ(status, absl::OkStatus());
    return builder.Finish(1).value().summaries(0);
  }

  static std::vector<double> Fill(int64_t count, const std::function<double(int64_t)>& value) {
    std::vector<double> values(count);
    for (int64_t i = 0; i < count; ++i) values[i] = value(i);
    return values;
  }

  double Normal() { return std::normal_distribution<double>()(random_); }
  int64_t Below(int64_t limit) { return static_cast<int64_t>(random_() % limit); }
  bool OneIn(unsigned n) { return Below(n) == 0; }

  Operands Noisy(DType actual, DType expected, int64_t count, double noise) {
    const auto r = Fill(count, [&](int64_t) { return OneIn(16) ? 0 : 30 * Normal(); });
    const auto x = Fill(count, [&](int64_t i) { return r[i] * (1 + noise * Normal()); });
    return {MakeData(actual, x), MakeData(expected, r)};
  }

  Data RandomBits(DType type, int64_t count) {
    std::vector<uint64_t> bits(count);
    for (uint64_t& word : bits) word = random_();
    return MakeBits(type, bits);
  }

  // Errors of `bias` plus `spread` times a normal variable, in the accumulator's units.
  Operands DotProducts(DType actual, DType accumulator, double bias, double spread) {
    const auto b = Fill(9000, [&](int64_t) { return OneIn(50) ? 0 : 4 + std::abs(20 * Normal()); });
    const Data x = MakeData(actual, Fill(9000, [&](int64_t i) { return b[i] * Normal() / 8; }));
    const auto r = Fill(9000, [&](int64_t i) {
      const double unit = std::ldexp(b[i], -1 - Info(accumulator).fraction_bits);
      return ModelValue(actual, x.Bits(i)) - unit * (bias + spread * Normal());
    });
    return {x, MakeData(DType::kF64, r), MakeData(DType::kF64, b)};
  }

 private:
  std::mt19937_64 random_{GetParam().size()};
};

}  // namespace tensorcmp
