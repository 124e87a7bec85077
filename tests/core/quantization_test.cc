// What a request may say of scales, packed types and complex numbers, and how they stream.
#include "core/pass/comparison.h"
#include "core/tensor/blocks.h"
#include "core/tensor/roles.h"
#include "tests/core/model.h"

namespace tensorcmp {
namespace {

using enum DType;
using testing::ElementsAre;
using testing::HasSubstr;

v1::Summary CompareQuantized(const std::string& actual, const std::string& expected,
                             const std::string& options = "{}") {
  return CompareJson(absl::StrCat(R"({"pairs": [{"actual": {)", actual, R"(}, "expected": {)",
                                  expected, R"(}}], "options": )", options, "}"))
      .value()
      .summaries(0);
}

std::string Int8(const std::string& quantization) {
  return R"("dtype": "DATA_TYPE_I8", "values": [10, 20], "quantization": {)" + quantization + "}";
}

constexpr const char* kHalf = R"("scale": {"values": [0.5]})";

TEST(Blocks, FollowFromTheShapes) {
  const auto sizes = [](const Dims& shape, const Dims& scales, const BlockHints& hints = {}) {
    return Blocks::Resolve(shape, scales, hints).value().sizes;
  };
  EXPECT_THAT(sizes({4, 64}, {}), ElementsAre(256));
  EXPECT_THAT(sizes({4, 64}, {4}), ElementsAre(1, 64));
  EXPECT_THAT(sizes({4, 4}, {4}, {-1}), ElementsAre(4, 1));
  EXPECT_THAT(sizes({4, 64}, {4, 2}), ElementsAre(1, 32));
  EXPECT_THAT(sizes({4, 2, 32}, {4, 2}), ElementsAre(1, 1, 32));
  EXPECT_THAT(sizes({4, 96}, {4, 2}, {.block = {64}}), ElementsAre(1, 64));
  EXPECT_THAT(sizes({5, 3}, {3, 3}, {0, {2}}), ElementsAre(2, 1));
  EXPECT_THAT(sizes({130, 200}, {2, 2}, {.block = {128, 128}}), ElementsAre(128, 128));
  EXPECT_THAT(sizes({5, 13}, {2}, {.block = {64}}), ElementsAre(64));
}

TEST(Blocks, AreNeverGuessed) {
  for (const auto& [scales, hints, cause] : std::vector<std::tuple<Dims, BlockHints, std::string>>{
           {{6}, {}, "several axes"},
           {{5}, {}, "no axis"},
           {{3}, {0}, "need [6, 1]"},
           {{6}, {2}, "has 2 axes"},
           {{6, 4}, {}, "give the block"},
           {{6, 1, 2}, {}, "more axes"},
           {{6, 2}, {.block = {2}}, "need [6, 3]"},
           {{}, {.block = {2}}, "need [1, 3]"},
           {{6, 2}, {.block = {0}}, "at least 1"},
           {{6, 0}, {}, "divide"},
           {{3}, {.block = {32}}, "need [2]"},
           {{6, 2}, {.block = {1, 1, 3}}, "one for each"}}) {
    EXPECT_THAT(Blocks::Resolve({6, 6}, scales, hints).status(), IsInvalid(cause));
  }
}

TEST(Quantization, TheDefaultToleranceIsOneStepUnlessAtolIsSet) {
  const auto verdict = [](const std::string& values, const std::string& options) {
    return CompareQuantized(Int8(kHalf), R"("values": )" + values, options).verdict();
  };
  EXPECT_EQ(verdict("[5.5, 9.5]", "{}"), v1::VERDICT_PASS);
  EXPECT_EQ(verdict("[5.51, 10]", "{}"), v1::VERDICT_FAIL);
  EXPECT_EQ(verdict("[5.3, 10]", R"({"atol": 0.2})"), v1::VERDICT_FAIL);
  EXPECT_EQ(verdict("[5.9, 10]", R"({"atol": 0.2, "steps": 2})"), v1::VERDICT_PASS);
  EXPECT_EQ(verdict("[5.3, 10]", R"({"require": ["maxSteps<=0.5"]})"), v1::VERDICT_FAIL);
  EXPECT_EQ(verdict("[5.2, 10]", R"({"require": ["maxSteps<=0.5"]})"), v1::VERDICT_PASS);
  // Steps loosen nothing for a pair that has none.
  const v1::Summary plain =
      CompareQuantized(R"("values": [1])", R"("values": [2])", R"({"steps": 5})");
  EXPECT_EQ(plain.verdict(), v1::VERDICT_FAIL);
  EXPECT_FALSE(plain.options().has_steps());
}

TEST(Quantization, WarnsIfAStepIsAsLargeAsTheData) {
  const std::string zeros = R"("dtype": "DATA_TYPE_I8", "values": [0], "quantization": {)";
  EXPECT_THAT(CompareQuantized(zeros + kHalf + "}", R"("values": [0.4])").warnings(),
              ElementsAre(v1::WARNING_ATOL_EXCEEDS_DATA));
  EXPECT_THAT(CompareQuantized(Int8(kHalf), R"("values": [5, 10])").warnings(), testing::IsEmpty());
}

TEST(Quantization, IsPartOfTheType) {
  EXPECT_THAT(CompareQuantized(Int8(R"("scale": {"values": [1]})"),
                               R"("dtype": 7, "values": [10, 20])", R"({"rule": "RULE_BITWISE"})")
                  .reasons(),
              ElementsAre(v1::REASON_DTYPE));
}

TEST(Quantization, FaultsAreNamed) {
  const std::string half = kHalf, complex = R"("dtype": "DATA_TYPE_C64", "values": [1, [2, 3]])";
  for (const auto& [actual, options, cause] : std::vector<std::array<std::string, 3>>{
           {Int8(R"("scale": {"missing": {}})"), "{}", "scale is missing"},
           {Int8(half + R"(, "zeroPoint": {"missing": {}})"), "{}", "zero point is missing"},
           {Int8(R"("scale": {"values": [1, 2, 3]})"), "{}", "do not fit [2]"},
           {Int8(half + R"(, "zeroPoint": {"values": [1, 2]})"), "{}", "the zero point has"},
           {Int8(half + R"(, "globalScale": "NaN")"), "{}", "must be finite"},
           {Int8(R"("scale": {"dtype": 15, "values": [1]})"), "{}", "the type bool"},
           {Int8(R"("scale": {"values": [1], "quantization": {}})"), "{}", "quantized itself"},
           {Int8(half), R"({"rule": "RULE_ULP"})", "no meaning for quantized"},
           {absl::StrCat(complex, R"(, "quantization": {)", half, "}"), "{}", "the type c64"},
           {complex, R"({"rule": "RULE_ULP"})", "no meaning for complex"},
           {complex, R"({"rule": "RULE_NNFW"})", "no meaning for complex"},
           {complex, R"({"rule": "RULE_MINDSPORE"})", "no meaning for complex"},
           {complex, R"({"rule": "RULE_DOT_PRODUCT", "ks": 1})", "no meaning for complex"},
           {R"("dtype": "DATA_TYPE_F8E4M3FNUZ", "values": [1, 2])",
            R"({"rule": "RULE_DOT_PRODUCT", "ks": 1})", "not f8e4m3fnuz"}}) {
    EXPECT_THAT(CompareQuantized(actual, R"("values": [5, 10])", options).error().message(),
                HasSubstr(cause));
  }
  EXPECT_THAT(
      CompareJson(R"({"pairs": [{"actual": {)" + Int8("") + R"(}, "expected": {"values": []}}]})")
          .status(),
      IsInvalid("actual_scale has no source"));
}

TEST(Complex, HasBothPartsInItsReportAndNoUlps) {
  const v1::Summary summary =
      CompareQuantized(R"("dtype": "DATA_TYPE_C64", "values": [[4, -4], 1])", R"("values": [1, 1])",
                       R"({"require": ["maxUlp<1e9"]})");
  EXPECT_EQ(summary.max_abs().value(), 5);
  EXPECT_EQ(summary.max_abs().actual_text(), "4-4j");
  EXPECT_EQ(summary.metrics().mae(), 7.0 / 4);
  EXPECT_THAT(summary.reasons(), ElementsAre(v1::REASON_MISMATCH, v1::REASON_GATE));
}

// Packed values with a scale and a packed zero point for each 32, all in chunks of that size.
v1::Summary CompareInChunks(const Operands& operands, int64_t chunk_size, int64_t block = 32) {
  const v1::Pair whole = operands.Inline();
  const auto header = std::make_shared<v1::Pair>(whole);
  OperandTypes types{{kI4x2, kF32}};
  types.Add(kActualScale, kF16, 5);
  types.Add(kActualZero, kU4x2, 5);
  for (int role = 0; role < kRoleCount; ++role) {
    if (types.Has(role)) MutableOperand(*header, role).mutable_streamed();
  }
  header->mutable_actual()->mutable_quantization()->set_block(0, block);
  ReportBuilder builder;
  const std::unique_ptr<Backend> backend = MakeCpuBackend();
  Comparison comparison(*backend, {[&](const v1::CompareStreamResponse& response) {
    builder.Add(response);
    return absl::OkStatus();
  }});
  absl::Status status = comparison.Begin(header);
  for (int64_t first = 0; first < operands.actual.size(); first += chunk_size) {
    const auto chunk = std::make_shared<v1::Chunk>();
    chunk->set_first_element(first);
    for (int role = 0; role < kRoleCount; ++role) {
      MutableBytes(*chunk, role) = OperandsOf(whole)[role]->data().substr(
          types.Bytes(role, first), types.Bytes(role, chunk_size));
    }
    status.Update(comparison.Feed(chunk));
  }
  status.Update(comparison.Finish(1));
  EXPECT_EQ(status, absl::OkStatus());
  return builder.Finish(1).value().summaries(0);
}

TEST(Quantization, StreamsInChunksOfWholeBytesAndBlocks) {
  constexpr int64_t kCount = 1023 * 32 - 5;
  std::vector<double> values(kCount);
  for (int64_t i = 0; i < kCount; ++i) values[i] = static_cast<double>(i * i % 13) - 4.5;
  const std::vector<double> some(values.begin() + 7, values.begin() + 7 + 1023);
  const Operands operands{MakeData(kI4x2, values),
                          MakeData(kF32, values),
                          {},
                          {Scales{{32}, MakeData(kF16, some), MakeData(kU4x2, some)}},
                          {kCount}};
  const v1::Summary whole = CompareInChunks(operands, 1 << 16);
  ExpectMatchesModel(whole, {}, operands);
  for (const int64_t size : {64, 192, 8192, 8256, 20'480}) {
    EXPECT_EQ(CompareInChunks(operands, size).SerializeAsString(), whole.SerializeAsString())
        << size;
  }
  for (const int64_t size : {1, 32, 66}) {
    EXPECT_THAT(CompareInChunks(operands, size).error().message(), HasSubstr("the same range"))
        << size;
  }
}

TEST(Quantization, ScalesThatAreNotFlatCannotBeStreamed) {
  const Data data = MakeData(kI4x2, std::vector<double>(96));
  const Operands operands{data,
                          MakeData(kF32, std::vector<double>(96)),
                          {},
                          {Scales{{48}, MakeData(kF16, {1, 2}), MakeData(kU4x2, {1, 2})}},
                          {96}};
  EXPECT_THAT(CompareInChunks(operands, 1 << 16, 48).error().message(),
              HasSubstr("up to 256 elements"));
}

}  // namespace
}  // namespace tensorcmp
