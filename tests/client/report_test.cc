#include "client/report/report.h"

#include <google/protobuf/util/json_util.h>

#include "client/report/phrases.h"
#include "tests/support/data.h"

namespace tensorcmp {
namespace {

using testing::HasSubstr;
using testing::Not;

std::string Pair(const std::string& name, const std::string& actual, const std::string& expected,
                 const std::string& type = "F32") {
  return absl::StrCat(R"({"name": ")", name, R"(", "actual": {"dtype": "DATA_TYPE_)", type,
                      R"(", "values": )", actual,
                      R"(}, "expected": {"dtype": "DATA_TYPE_F32", "values": )", expected, "}}");
}

std::string Text(const std::string& pairs, const std::string& options = "{}",
                 TextStyle style = {}) {
  return TextReport(
      CompareJson(R"({"pairs": [)" + pairs + R"(], "options": )" + options + "}").value(), style);
}

TEST(NumberText, ANanHasNoSign) { EXPECT_EQ(NumberText(-std::nan("")), "nan"); }

TEST(TextReport, APassIsOneLineWithWhatCouldMislead) {
  EXPECT_EQ(Text(Pair("y", R"([1, "Infinity"])", R"([1, "Infinity"])", "BF16")),
            "PASS  y  bf16 vs f32 [2]  close: maxAbs 0, worst 0 of the allowance, 1 inf in actual, "
            "1 inf in expected  (warning: default rtol comes from actual's narrower type; set rtol "
            "to choose it yourself)\n");
}

TEST(TextReport, AFailureShowsTheRuleTheWorstAndTheFirst) {
  EXPECT_EQ(Text(Pair("y", R"([104, "NaN", 3, 0])", "[100, 2, 1, 0]"),
                 R"({"atol": 0, "rtol": 0.01, "listMismatches": 2})"),
            R"(FAIL  y  f32 [4]
  rule        close: |actual - expected| <= 0 + 0.01 * |expected|
  mismatches  3 of 4 elements (75%)
  non-finite  1 NaN in actual
  worst       200 times the allowance at [2]: actual 3, expected 1
  maxAbs      4 at [0]: actual 104, expected 100
  errors      mae 2, rms 2.582, maxRel 2, maxUlp 1.678e+07
  similarity  cosine 0.999823, relativeL2 0.04472, snrDb 26.99
  first ones  index  actual  expected  |diff|
              [0]       104       100       4
              [1]       nan         2     nan
              and 1 more
)");
}

TEST(TextReport, ManyTensorsGiveATableTheFailuresAndTheTotal) {
  const std::string text = Text(Pair("é", "[1]", "[1]") + "," + Pair("wrong", "[2]", "[1]") + "," +
                                Pair("shape", "[]", "[1]"));
  EXPECT_THAT(text,
              testing::StartsWith(
                  R"(      tensor  type  shape       mismatches     worst  maxAbs  cosine  notes
PASS  é       f32   [1]                  0         0       0       1
FAIL  wrong   f32   [1]                  1  8.85e+04       1       1
FAIL  shape   f32   [0] vs [1]                                        the shapes differ

FAIL  wrong  f32 [1]
)"));
  EXPECT_THAT(text,
              testing::EndsWith("\nFAIL  total: 1 passed, 2 failed; mae 0.5, meanCosine 1\n"));
}

TEST(TextReport, SaysHowManyFailuresItLeftOut) {
  std::string pairs = Pair("y", "[2]", "[1]");
  for (int i = 0; i < 7; ++i) pairs += "," + Pair("y", "[2]", "[1]");
  EXPECT_THAT(Text(pairs), HasSubstr("\n3 more failed"));
  EXPECT_THAT(Text(pairs, R"({"listMismatches": 1})"), Not(HasSubstr("more failed")));
}

TEST(TextReport, ALoneTensorCannotHideAFailedTotalGate) {
  EXPECT_THAT(Text(Pair("y", "[1]", "[1]"), R"({"require": ["total.mae>1"]})"),
              HasSubstr("FAIL  total: 1 passed; mae 0, meanCosine 1, total.mae>1 fails (0)"));
}

TEST(TextReport, TheWorstElementReadsWellAtEitherExtreme) {
  EXPECT_THAT(Text(Pair("y", "[2]", "[1]"), R"({"atol": 0, "rtol": 0})"),
              HasSubstr("worst       past the allowance at [0]"));
  EXPECT_THAT(Text(Pair("y", R"([2, "NaN"])", "[1, 1]"), R"({"atol": 2, "rtol": 0})"),
              HasSubstr("nearest     0.5 of the allowance at [0]"));
}

TEST(TextReport, NnfwGivesToleranceLevels) {
  const std::string text = Text(Pair("y", "[1048575.5]", "[1048576]"), R"({"rule": "RULE_NNFW"})");
  EXPECT_THAT(text, HasSubstr("(tolerance level 4)"));
  EXPECT_THAT(text, HasSubstr("level\n              [0]    1048575.5   1048576     0.5      4\n"));
}

TEST(TextReport, NamesStayTextAndOnlyVerdictsAreColoured) {
  EXPECT_THAT(Text(Pair(R"(a\u001b[2J\nPASS)", "[2]", "[1]"), "{}", {.colour = true}),
              testing::StartsWith("\x1b[1;31mFAIL\x1b[0m  a\\x1b[2J\\x0aPASS  f32"));
}

// Names that look like the text at which reports are cut and joined.
Report AwkwardReport() {
  const std::string name = R"(\n   \"mismatches\": [\n ],\\\"summaries\":[{)";
  return CompareJson(absl::StrCat(R"({"pairs": [)", Pair(name, "[2, 3, 4]", "[1, 1, 1]"), ",",
                                  Pair("fine", "[1]", "[1]"), ",", Pair("bad", R"(["?"])", "[1]"),
                                  R"(], "options": {"explain": true}})"))
      .value();
}

TEST(JsonReport, IsWhatProtobufPrintsWhereverTheResultsAreKept) {
  const Report report = AwkwardReport();
  std::string whole;
  ASSERT_OK(google::protobuf::util::MessageToJsonString(report, &whole, {.add_whitespace = true}));
  EXPECT_EQ(JsonReport(report).value(), whole);
  EXPECT_EQ(JsonReport(ParseJsonReport(whole).value()).value(), whole);
  for (const auto storage : {Results::Storage::kInMemory, Results::Storage::kOnDisk}) {
    // They come backwards, one mismatch at a time, and after a first try that was given up.
    Results results(storage);
    for (int i = report.summaries_size() - 1; i >= 0; --i) {
      results.AddMismatches(i, report.summaries(0).mismatches());
      results.DropMismatches(i);
      v1::Summary summary = report.summaries(i);
      for (const v1::Element& each : std::exchange(*summary.mutable_mismatches(), {})) {
        Mismatches one;
        *one.Add() = each;
        results.AddMismatches(i, one);
      }
      results.Put(i, summary);
    }
    results.Conclude({});
    for (const ReportFormat& format : ReportFormats()) {
      std::string ours, theirs;
      ASSERT_OK(format.Write(results, {}, [&](std::string_view text) { ours += text; }));
      ASSERT_OK(format.Write(WholeReportView(report), {}, [&](auto text) { theirs += text; }));
      EXPECT_EQ(ours, theirs) << format.name;
    }
  }
}

TEST(JsonReport, EveryTruncationAndDeepNestingAreRefused) {
  const std::string whole = JsonReport(AwkwardReport()).value();
  for (size_t size = 0; size < whole.rfind('}'); size += 7) {
    EXPECT_FALSE(ParseJsonReport(whole.substr(0, size)).ok()) << size;
  }
  EXPECT_THAT(ParseJsonReport(std::string(1 << 20, '[')).status(), IsInvalid("64 levels"));
}

TEST(NumberText, NeverRoundsToOne) {
  EXPECT_EQ(NumberText(0.99999987654), "0.999999877");
  EXPECT_EQ(NumberText(1.0000123), "1.000012");
  EXPECT_EQ(NumberText(1), "1");
  EXPECT_EQ(CountText(4294967296), "4,294,967,296");
}

}  // namespace
}  // namespace tensorcmp
