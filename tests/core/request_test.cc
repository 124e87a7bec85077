// Options, gates, warnings and totals, through whole requests.
#include "core/pass/unary.h"
#include "tests/support/data.h"

namespace tensorcmp {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

std::string Literals(const std::string& list, const std::string& type = "F64") {
  return R"({"dtype": "DATA_TYPE_)" + type + R"(", "values": )" + list + "}";
}

std::string Pair(const std::string& actual, const std::string& expected,
                 const std::string& more = "") {
  return R"({"name": "y", "actual": )" + actual + R"(, "expected": )" + expected + more + "}";
}

absl::StatusOr<Report> Compare(const std::string& pairs, const std::string& options = "{}") {
  return CompareJson(R"({"pairs": [)" + pairs + R"(], "options": )" + options + "}");
}

v1::Summary Only(const std::string& pair, const std::string& options = "{}") {
  return Compare(pair, options).value().summaries(0);
}

constexpr const char* kQuantizedTwo =
    R"({"dtype": "DATA_TYPE_I8", "values": [1], "quantization": {"scale": {"values": [2]}}})";

std::string OffByHalf() { return Pair(Literals("[1, 2.5, 3]"), Literals("[1, 2, 3]")); }

TEST(Options, DefaultsAreTheLargerOfTheTwoTypes) {
  for (const auto& [actual, expected, rtol, atol] :
       std::vector<std::tuple<std::string, std::string, double, double>>{
           {"F64", "F64", 1e-7, 1e-7},
           {"F32", "F64", 1.3e-6, 1e-5},
           {"I8", "F16", 1e-3, 1e-5},
           {"F16", "BF16", 1.6e-2, 1e-5},
           {"F8E4M3FN", "F8E5M2", 0.25, 0x1p-9},
           {"U8", "BOOL", 0, 0}}) {
    const v1::Options options =
        Only(Pair(Literals("[1]", actual), Literals("[1]", expected))).options();
    EXPECT_EQ(options.rtol(), rtol) << actual;
    EXPECT_EQ(options.atol(), atol) << actual;
  }
  EXPECT_EQ(Only(OffByHalf(), R"({"atol": 0})").options().rtol(), 1e-7);
  EXPECT_EQ(Only(OffByHalf(), R"({"rule": "RULE_ULP"})").options().ulps(), 1);
  EXPECT_EQ(Only(OffByHalf(), R"({"rule": "RULE_NNFW"})").options().nnfw_tolerance(), 1);
  EXPECT_EQ(Only(OffByHalf(), R"({"rule": "RULE_MINDSPORE"})").options().mindspore_threshold(),
            0.005);
}

TEST(Options, AreRefusedWithTheirCause) {
  for (const auto& [options, cause] : std::vector<std::pair<std::string, std::string>>{
           {R"({"rule": "RULE_EXACT", "atol": 0})", "exact does not use atol"},
           {R"({"rule": "RULE_BITWISE", "equalNan": true})", "does not use equal_nan"},
           {R"({"ks": 4})", "the rule dot-product"},
           {R"({"atol": -1})", "atol is -1"},
           {R"({"rtol": "NaN"})", "rtol is nan"},
           {R"({"rtol": "Infinity"})", "rtol is infinite"},
           {R"({"steps": "Infinity"})", "steps is infinite"},
           {R"({"atolRms": "Infinity"})", "atol_rms is infinite"},
           {R"({"rule": "RULE_DOT_PRODUCT", "ks": 1, "dataSet": -1})", "data_set is -1"},
           {R"({"listMismatches": -1})", "list_mismatches is -1"},
           {R"({"maxMismatchFraction": 1.5})", "from 0 to 1"},
           {R"({"rule": "RULE_NONE"})", "require a gate"},
           {R"({"rule": "RULE_DOT_PRODUCT"})", "needs ks"},
           {R"({"rule": "RULE_DOT_PRODUCT", "ks": 1, "dataSet": 6})", "0 to 5"},
           {R"({"rule": "RULE_DOT_PRODUCT", "ks": 1, "accumulator": "DATA_TYPE_F64"})",
            "f32, f16 or bf16"},
           {R"({"require": ["cosin>0.9"]})", "unknown figure 'cosin'"},
           {R"({"require": ["cosine=1"]})", "has no <"},
           {R"({"require": ["cosine>=0,99"]})", "needs a number"},
           {R"({"require": ["mae<nan"]})", "needs a number"}}) {
    EXPECT_THAT(Compare(OffByHalf(), options).status(), IsInvalid(cause));
  }
}

TEST(Options, APairsOwnReplaceTheRequestsWhole) {
  const std::string own = Pair(Literals("[2.5]"), Literals("[2]"), R"(, "options": {"rtol": 0})");
  const Report report = Compare(OffByHalf() + "," + own, R"({"atol": 1})").value();
  EXPECT_EQ(report.summaries(0).verdict(), v1::VERDICT_PASS);
  EXPECT_EQ(report.summaries(1).verdict(), v1::VERDICT_FAIL);
}

TEST(PairErrors, NameTheTensorAndOutrankFailures) {
  const std::string one = Literals("[1]", "F32"), half = Literals("[1]", "F16");
  const std::string dot = R"(, "options": {"rule": "RULE_DOT_PRODUCT", "ks": 2)",
                    bound = R"(, "bound": )" + one;
  const std::string dot_and_bound = dot + "}" + bound;
  const std::string narrow_and_bound = dot + R"(, "accumulator": "DATA_TYPE_F16"})" + bound;
  const std::string huge = Literals("[1e308]");
  const std::string rms = R"(, "options": {"atolRms": 2})";
  const std::string baseline = R"(, "options": {"rule": "RULE_BASELINE"}, "baseline": )";
  for (const auto& [pair, cause] : std::vector<std::pair<std::string, std::string>>{
           {Pair(huge, huge, rms), "beyond fp64's range"},
           {Pair(kQuantizedTwo, Literals("[[1, 0]]", "C64")), "complex tensor cannot be compared"},
           {Pair(one, one, std::string(R"(, "mask": )") + kQuantizedTwo), "cannot be quantized"},
           {Pair(kQuantizedTwo, one, baseline + Literals("[1]", "I8")),
            "must hold dequantized values"},
           {Pair(one, one, dot + "}"), "no bound"},
           {Pair(one, Literals("[]"), dot_and_bound), "bound has the shape [1]"},
           {Pair(one, one, bound), "only the rule dot-product"},
           {Pair(half, one, dot_and_bound), "name the accumulator"},
           {Pair(Literals("[1]"), one, dot_and_bound), "not f64"},
           {Pair(one, one, narrow_and_bound), "narrower"},
           {Pair(one, one, R"(, "options": {"require": ["total.mae<1"]})"), "whole request"},
           {Pair(one, R"({"data": "AAAA"})"), "expected: dtype is not set"},
           {Pair(R"({"dtype": "DATA_TYPE_F32", "data": "AAAA"})", one), "there are 3"},
           {Pair(R"({"values": [1], "shape": {"dims": [2]}})", one), "needs 2"},
           {Pair(R"({"values": [1], "shape": {"dims": [-1, -1]}})", one), "negative"},
           {Pair(R"({"values": [], "shape": {"dims": [4294967296, 4294967296]}})", one), "2^56"}}) {
    const Report report = Compare(pair + "," + OffByHalf()).value();
    EXPECT_EQ(report.verdict(), v1::VERDICT_ERROR);
    EXPECT_THAT(report.summaries(0).error().message(),
                testing::AllOf(HasSubstr("tensor 'y'"), HasSubstr(cause)));
    EXPECT_EQ(report.summaries(1).verdict(), v1::VERDICT_FAIL);
  }
}

TEST(Verdicts, WithoutFigures) {
  const std::string one = Literals("[1]"), empty = Literals("[]", "F32");
  EXPECT_THAT(Only(Pair(R"({"missing": {}})", one)).reasons(), ElementsAre(v1::REASON_MISSING));
  EXPECT_THAT(Only(Pair(R"({"values": [1], "shape": {}})", one)).reasons(),
              ElementsAre(v1::REASON_SHAPE));
  for (const char* options : {R"({"checkDtype": true})", R"({"rule": "RULE_BITWISE"})"}) {
    const v1::Summary summary = Only(Pair(Literals("[1]", "F32"), one), options);
    EXPECT_THAT(summary.reasons(), ElementsAre(v1::REASON_DTYPE));
    EXPECT_FALSE(summary.has_element_count());
  }
  const v1::Summary nothing = Only(Pair(empty, empty), R"({"require": ["mae<1"]})");
  EXPECT_EQ(nothing.verdict(), v1::VERDICT_PASS);
  EXPECT_FALSE(nothing.has_metrics());
  EXPECT_THAT(Only(Pair(empty, empty, R"(, "bound": )" + empty),
                   R"({"rule": "RULE_DOT_PRODUCT", "ks": 1, "dataSet": 0})")
                  .reasons(),
              ElementsAre(v1::REASON_EMPTY));
}

TEST(Verdicts, AQuantizedTensorTakesADequantizedBaseline) {
  const std::string two = Literals("[2]", "F32");
  EXPECT_EQ(
      Only(Pair(kQuantizedTwo, two, R"(, "baseline": )" + two), R"({"rule": "RULE_BASELINE"})")
          .verdict(),
      v1::VERDICT_PASS);
}

TEST(Gates, HoldExactlyAtTheirLimits) {
  for (const auto& [gate, holds] :
       std::vector<std::pair<std::string, bool>>{{"maxAbs<=0.5", true},
                                                 {"maxAbs<0.5", false},
                                                 {" maxAbs >= 5e-1 ", true},
                                                 {"maxAbs>0.5", false},
                                                 {"finiteCount>2", true},
                                                 {"cosine>0.999", false},
                                                 {"worst<inf", false},
                                                 {"biasRatio<1", false},
                                                 {"total.mae<0.2", true},
                                                 {"total.meanCosine>0.999", false}}) {
    const Report report =
        Compare(OffByHalf(), R"({"rule": "RULE_NONE", "require": [")" + gate + "\"]}").value();
    EXPECT_EQ(report.verdict(), holds ? v1::VERDICT_PASS : v1::VERDICT_FAIL) << gate;
  }
}

TEST(Warnings, PointAtLooseTolerances) {
  const std::string narrow = Pair(Literals("[1]", "BF16"), Literals("[1]", "F32"));
  const std::string tiny = Pair(Literals("[0]", "F32"), Literals("[1e-6]", "F32"));
  EXPECT_THAT(Only(narrow).warnings(), ElementsAre(v1::WARNING_NARROWER_ACTUAL));
  EXPECT_THAT(Only(narrow, R"({"rtol": 0.016})").warnings(), IsEmpty());
  EXPECT_THAT(Only(tiny).warnings(), ElementsAre(v1::WARNING_ATOL_EXCEEDS_DATA));
  EXPECT_THAT(Only(Pair(Literals("[0]"), Literals("[0]"))).warnings(), IsEmpty());
}

TEST(Totals, WeighTheErrorButNotTheCosine) {
  const std::string exact = Pair(Literals(R"([1, 1, 1, "NaN"])"), Literals("[1, 1, 1, 1]"));
  const v1::Total total =
      Compare(exact + "," + Pair(Literals("[-1]"), Literals("[1]"))).value().total();
  EXPECT_EQ(total.mae(), 0.5);
  EXPECT_EQ(total.mean_cosine(), 0);
}

TEST(Totals, LeaveOutNoTensor) {
  const std::string exact = Pair(Literals("[1]"), Literals("[1]"));
  for (const std::string size : {"1e-200]", "1e200]"}) {
    const std::string opposite = Pair(Literals("[-" + size), Literals("[" + size));
    EXPECT_EQ(Compare(absl::StrCat(exact, ",", opposite)).value().total().mean_cosine(), 0);
  }
  const std::string own = Pair(Literals("[2]"), Literals("[1]"), R"(, "options": {"atol": 1})");
  EXPECT_FALSE(Compare(exact + "," + own, R"({"rule": "RULE_MINDSPORE"})")
                   .value()
                   .total()
                   .has_mean_mismatch_error());
}

TEST(Totals, AverageEachTensorsMeanMismatchError) {
  const std::string pairs = Pair(Literals("[1.5, 1, 1]"), Literals("[1, 1, 1]")) + "," +
                            Pair(Literals("[2, 2]"), Literals("[1, 1]"));
  EXPECT_EQ(Compare(pairs, R"({"rule": "RULE_MINDSPORE"})").value().total().mean_mismatch_error(),
            0.75);
}

TEST(Unary, ShortensItsListsToFitAndSaysSo) {
  v1::CompareRequest request;
  request.mutable_options()->set_list_all_mismatches(true);
  for (int i = 0; i < 150; ++i) {
    v1::Pair& pair = *request.add_pairs();
    *pair.mutable_actual() = Data{DType::kU8, std::string(i == 0 ? 5 : 1200, 'a')}.Inline();
    *pair.mutable_expected() = Data{DType::kU8, std::string(i == 0 ? 5 : 1200, 'b')}.Inline();
  }
  const Report report = CompareUnary(*MakeCpuBackend(), request).value();
  EXPECT_LE(report.ByteSizeLong(), 4 << 20);
  EXPECT_FALSE(report.summaries(0).mismatches_shortened());
  for (const int i : {1, 149}) {
    EXPECT_TRUE(report.summaries(i).mismatches_shortened());
    EXPECT_EQ(report.summaries(i).mismatches_size(), 500);
    EXPECT_EQ(report.summaries(i).mismatch_count(), 1200);
  }
  EXPECT_EQ(
      CompareUnary(*MakeCpuBackend(), request, [](const Batch&) { return absl::CancelledError(); })
          .status()
          .code(),
      absl::StatusCode::kCancelled);
}

TEST(Unary, RefusesCallsThatCouldPassByAccident) {
  EXPECT_THAT(Compare("").status(), IsInvalid("no tensors"));
  EXPECT_THAT(Compare("{}").status(), IsInvalid("no source"));
  EXPECT_THAT(Compare(Pair(R"({"streamed": {}})", Literals("[]"))).status(),
              IsInvalid("only CompareStream"));
}

}  // namespace
}  // namespace tensorcmp
