#include "core/options/rules.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "base/text.h"
#include "core/options/precision.h"
#include "core/options/tosa.h"
#include "core/summary/figures.h"
#include "core/tensor/types.h"

namespace tensorcmp {
namespace {

using absl::OkStatus;
using absl::Status;
using absl::StrCat;
using v1::Options;

// Steps cover a quantized side's own rounding, which leaves only that of dequantizing in f32.
const TypeInfo& DefaultsOf(const OperandTypes& types, Role side) {
  return Info(types.Has(ScaleOf(side)) ? DType::kF32 : types.of[side]);
}

// Returns the absolute tolerance, which is in steps if the options then have those.
double FillTolerances(Options& options, const OperandTypes& types) {
  const TypeInfo &actual = DefaultsOf(types, kActual), &expected = DefaultsOf(types, kExpected);
  if (!options.has_rtol()) options.set_rtol(std::max(actual.default_rtol, expected.default_rtol));
  if (types.is_scaled() && (options.has_steps() || !options.has_atol())) {
    if (!options.has_steps()) options.set_steps(1);
    options.clear_atol();
    return options.steps();
  }
  options.clear_steps();
  if (!options.has_atol()) options.set_atol(std::max(actual.default_atol, expected.default_atol));
  return options.atol();
}

// abs turns -0, which would make a quotient negative, into 0.
Status SetTolerance(Plan& plan, const Tolerance& t) {
  plan.tolerance = {std::abs(t.floor), std::abs(t.base), std::abs(t.slope), t.per_ulp, t.per_step};
  plan.has_worst = true;
  return OkStatus();
}

Status ResolveClose(Options& options, Plan& plan) {
  const double atol = FillTolerances(options, plan.types);
  return SetTolerance(plan,
                      {.base = atol, .slope = options.rtol(), .per_step = options.has_steps()});
}

Status ResolveEither(Options& options, Plan& plan) {
  const double atol = FillTolerances(options, plan.types);
  return SetTolerance(plan,
                      {.floor = atol, .slope = options.rtol(), .per_step = options.has_steps()});
}

Status ResolveUlp(Options& options, Plan& plan) {
  if (!options.has_ulps()) options.set_ulps(1);
  return SetTolerance(plan, {.slope = options.ulps(), .per_ulp = true});
}

Status ResolveExact(Options& /*options*/, Plan& plan) {
  plan.tolerance = {};
  return OkStatus();
}

Status ResolveBitwise(Options& options, Plan& plan) {
  options.set_check_dtype(true);
  plan.test = ElementTest::kBits;
  return OkStatus();
}

Status ResolveNone(Options& /*options*/, Plan& /*plan*/) { return OkStatus(); }

Status ResolveNnfw(Options& options, Plan& plan) {
  if (!options.has_nnfw_tolerance()) options.set_nnfw_tolerance(1);
  if (!IsFloat(plan.types.of[kActual]) && !IsFloat(plan.types.of[kExpected]) &&
      !plan.types.is_scaled()) {
    return ResolveExact(options, plan);
  }
  plan.test = ElementTest::kNnfw;
  plan.nnfw_tolerance = static_cast<float>(options.nnfw_tolerance());
  plan.tolerance = NnfwScreen(plan.types, plan.nnfw_tolerance);
  return OkStatus();
}

Status ResolveMindspore(Options& options, Plan& plan) {
  if (!options.has_mindspore_threshold()) options.set_mindspore_threshold(0.005);
  plan.test = ElementTest::kMindspore;
  plan.tolerance = MindsporeScreen();
  return OkStatus();
}

Status ResolveDotProduct(Options& options, Plan& plan) {
  const TypeInfo& actual = Info(plan.types.of[kActual]);
  if (actual.kind != Kind::kFloat || actual.bits > 32 || !IsPlain(actual.type)) {
    return Invalid("dot-product needs an actual of f32, f16, bf16, f8e4m3fn or f8e5m2, not ",
                   actual.name);
  }
  for (const Role role : {kExpected, kBound}) {
    if (IsPlain(plan.types.of[role])) continue;
    return Invalid("dot-product cannot take an expected or a bound of ",
                   Info(plan.types.of[role]).name, "; they are normally f64");
  }
  if (options.accumulator() == v1::DATA_TYPE_UNSPECIFIED) {
    if (actual.bits < 32 && !options.has_data_set()) {
      return Invalid("actual is ", actual.name,
                     ", whose own units could pass an all-zero output; name the accumulator "
                     "(f32 for most GPU kernels), or a data_set to judge as TOSA does");
    }
    options.set_accumulator(ToWire(actual.type));
  }
  const TypeInfo& accumulator = Info(FromWire(options.accumulator()));
  if (accumulator.fraction_bits < actual.fraction_bits) {
    return Invalid("the accumulator, ", accumulator.name, ", is narrower than actual's ",
                   actual.name, "; name one that is at least as precise");
  }
  if (options.edition() == v1::EDITION_UNSPECIFIED) options.set_edition(v1::EDITION_0_90);
  plan.test = ElementTest::kDotProduct;
  plan.has_worst = true;
  const bool edition_1_0 = options.edition() == v1::EDITION_1_0;
  const double limit = static_cast<double>(options.ks()) * (edition_1_0 ? 2 : 1);
  plan.dot_product = MakeDotProduct(actual.type, accumulator.type, limit, edition_1_0);
  plan.dot_product.is_tosa = options.has_data_set();
  return OkStatus();
}

Status ResolveTosa(Options& options, Plan& plan) { return PlanTosa(options.tosa(), plan); }

Status ResolveBaseline(Options& options, Plan& /*plan*/) {
  if (!options.has_factor()) options.set_factor(2);
  if (options.baseline_metric() == v1::BASELINE_METRIC_UNSPECIFIED) {
    options.set_baseline_metric(v1::BASELINE_METRIC_BOTH);
  }
  return OkStatus();
}

Status ResolveAuto(Options& options, Plan& plan) {
  if (HoldsOnlyIntegers(plan.types)) {
    options.clear_precision();
    return plan.types.Has(kBaseline) ? OkStatus() : ResolveExact(options, plan);
  }
  if (!options.has_precision()) options.set_precision(DefaultPrecision(plan.types).name);
  return OkStatus();
}

void ConcludeByCount(const Partial& partial, v1::Summary& summary) {
  const double allowed =
      summary.options().max_mismatch_fraction() * static_cast<double>(summary.finite_count());
  if (partial.counts[kNonFiniteMismatches] > 0 ||
      static_cast<double>(summary.mismatch_count()) > allowed) {
    summary.add_reasons(v1::REASON_MISMATCH);
  }
}

void ConcludeMindspore(const Partial& partial, v1::Summary& summary) {
  if (partial.counts[kNonFinite] > 0) summary.add_reasons(v1::REASON_MISMATCH);
  if (summary.finite_count() == 0) return;
  const int64_t mismatches = partial.counts[kMismatches] - partial.counts[kNonFinite];
  const double mean =
      partial.sums[kSumTerm] / static_cast<double>(std::max<int64_t>(mismatches, 1));
  if (std::isfinite(mean)) summary.mutable_metrics()->set_mean_mismatch_error(mean);
  if (mean > summary.options().mindspore_threshold()) {
    summary.add_reasons(v1::REASON_MEAN_MISMATCH_ERROR);
  }
}

struct SumLimits {
  double variance;     // This limits the mean of the squares of a dot product's errors.
  double bias_factor;  // Their sum is limited by sqrt(bias_factor * count).
  std::optional<int> data_set;
};

void ConcludeSums(const SumLimits& limits, const Partial& partial, v1::Summary& summary) {
  v1::DotProductFigures& figures = *summary.mutable_dot_product();
  figures.set_unchecked_count(partial.counts[kUnchecked]);
  const int64_t compared = ComparedCount(summary);
  if (compared == 0 || (figures.unchecked_count() == compared && !limits.data_set)) {
    summary.add_reasons(v1::REASON_EMPTY);
  }
  if (summary.mismatch_count() > 0) summary.add_reasons(v1::REASON_MISMATCH);
  if (summary.mismatch_count() > 0 || compared == 0) return;

  const auto count = static_cast<double>(compared);
  const double bias_limit = std::sqrt(limits.bias_factor * count);
  const double bias = std::abs(partial.sums[kSumTerm]), squares = partial.sums[kSumTermSquared];
  figures.set_bias_ratio(Quotient({bias, bias_limit}));
  figures.set_variance_ratio(Quotient({squares, limits.variance * count}));
  const bool is_unbiased_set = limits.data_set >= 3 && limits.data_set <= 5;
  if (is_unbiased_set && bias > bias_limit) summary.add_reasons(v1::REASON_BIAS);
  if (squares > limits.variance * count) summary.add_reasons(v1::REASON_VARIANCE);
}

void ConcludeDotProduct(const Partial& partial, v1::Summary& summary) {
  const Options& options = summary.options();
  const bool edition_1_0 = options.edition() == v1::EDITION_1_0;
  const auto k = static_cast<double>(options.ks());
  const double variance = (edition_1_0 ? 4 * 0.4 : 0.4) * k;
  ConcludeSums({variance, edition_1_0 ? 10 * variance : 4 * k,
                options.has_data_set() ? std::optional(options.data_set()) : std::nullopt},
               partial, summary);
}

void ConcludeTosa(const Partial& partial, v1::Summary& summary) {
  const v1::TosaCheck& check = summary.options().tosa();
  if (check.mode() != "DOT_PRODUCT") return ConcludeByCount(partial, summary);
  const double variance = TosaVariance(check.dot_product_info());
  ConcludeSums({variance, 10 * variance, check.dot_product_info().s()}, partial, summary);
}

// The summary already has the rule's figures.
void ConcludeBaseline(const Partial& partial, v1::Summary& summary) {
  ConcludeByCount(partial, summary);
  if (summary.baseline().actual_error() > summary.baseline().error_limit()) {
    summary.add_reasons(v1::REASON_BASELINE);
  }
}

// The summary already has the rule's figures.
void ConcludeAuto(const Partial& partial, v1::Summary& summary) {
  ConcludeByCount(partial, summary);
  const auto is_over = [](const v1::AutoCheck& check) { return check.value() > check.limit(); };
  if (std::ranges::any_of(summary.auto_().checks(), is_over)) summary.add_reasons(v1::REASON_AUTO);
}

std::string DescribeAuto(const Options& o) {
  return o.has_precision() ? StrCat("errors that ", Printable(o.precision()), " rounding explains")
                           : "integers are equal, unless a baseline's are not";
}

std::string DescribeBaseline(const Options& o) {
  const bool is_both = o.baseline_metric() == v1::BASELINE_METRIC_BOTH;
  return StrCat(is_both ? "maxAbs and relativeL2" : MetricName(o.baseline_metric()),
                " <= ", Shortest(o.factor()), " * the baseline's",
                o.has_atol() ? " + " + Shortest(o.atol()) : "");
}

std::string DescribeDotProduct(const Options& o) {
  return StrCat("TOSA ", o.edition() == v1::EDITION_1_0 ? "1.0" : "0.90", " bound for ", o.ks(),
                " products summed in ", TypeName(o.accumulator()),
                o.has_data_set() ? StrCat(", data set ", o.data_set()) : "");
}

std::string AbsoluteText(const Options& o) {
  if (!o.has_steps()) return Shortest(o.atol());
  return StrCat(Shortest(o.steps()), o.steps() == 1 ? " step" : " steps");
}

constexpr std::string_view kError = "|actual - expected| <= ";

}  // namespace

std::span<const RuleInfo> Rules() {
  static const std::vector<RuleInfo> rules = {
      {v1::RULE_CLOSE,
       "close",
       {"atol", "atol_rms", "rtol", "steps", "equal_nan", "max_mismatch_fraction"},
       ResolveClose,
       ConcludeByCount,
       [](const Options& o) {
         return StrCat(kError, AbsoluteText(o), " + ", Shortest(o.rtol()), " * |expected|");
       },
       0,
       kRoleCount,
       DefaultAtolExceedsData},
      {v1::RULE_EITHER,
       "either",
       {"atol", "atol_rms", "rtol", "steps", "equal_nan", "max_mismatch_fraction"},
       ResolveEither,
       ConcludeByCount,
       [](const Options& o) {
         return StrCat(kError, "max(", AbsoluteText(o), ", ", Shortest(o.rtol()), " * |expected|)");
       },
       0,
       kRoleCount,
       DefaultAtolExceedsData},
      {v1::RULE_ULP,
       "ulp",
       {"ulps", "equal_nan", "max_mismatch_fraction"},
       ResolveUlp,
       ConcludeByCount,
       [](const Options& o) { return StrCat(kError, Shortest(o.ulps()), " * ulp(expected)"); },
       kComplexPairs | kScaledPairs},
      {v1::RULE_EXACT,
       "exact",
       {"equal_nan", "max_mismatch_fraction"},
       ResolveExact,
       ConcludeByCount,
       [](const Options&) { return StrCat("actual == expected"); }},
      {v1::RULE_BITWISE,
       "bitwise",
       {},
       ResolveBitwise,
       ConcludeByCount,
       [](const Options&) { return StrCat("the same type and the same bits"); }},
      {v1::RULE_NONE,
       "none",
       {"equal_nan"},
       ResolveNone,
       ConcludeByCount,
       [](const Options&) { return StrCat("finite values match, and the gates decide"); }},
      {v1::RULE_NNFW,
       "nnfw",
       {"nnfw_tolerance"},
       ResolveNnfw,
       ConcludeByCount,
       [](const Options& o) {
         return StrCat("floats within 0.001 or tolerance level ", o.nnfw_tolerance(),
                       ", integers equal");
       },
       kComplexPairs},
      {v1::RULE_MINDSPORE,
       "mindspore",
       {"mindspore_threshold"},
       ResolveMindspore,
       ConcludeMindspore,
       [](const Options& o) {
         return StrCat("all finite, and meanMismatchError <= ", Shortest(o.mindspore_threshold()));
       },
       kComplexPairs},
      {v1::RULE_DOT_PRODUCT,
       "dot-product",
       {"ks", "accumulator", "data_set", "edition"},
       ResolveDotProduct,
       ConcludeDotProduct,
       DescribeDotProduct,
       kComplexPairs | kScaledPairs,
       kBound,
       NarrowUnitsExceedData},
      {v1::RULE_BASELINE,
       "baseline",
       {"factor", "baseline_metric", "atol", "atol_rms", "equal_nan"},
       ResolveBaseline,
       ConcludeBaseline,
       DescribeBaseline,
       0,
       kBaseline},
      {v1::RULE_AUTO,
       "auto",
       {"precision", "equal_nan"},
       ResolveAuto,
       ConcludeAuto,
       DescribeAuto,
       0,
       kBaseline,
       StepSwallowsData,
       /*needs_third=*/false},
      {v1::RULE_TOSA,
       "tosa",
       {"tosa"},
       ResolveTosa,
       ConcludeTosa,
       [](const Options& o) { return DescribeTosa(o.tosa()); },
       kComplexPairs,
       kBound,
       nullptr,
       /*needs_third=*/false},
  };
  return rules;
}

const RuleInfo& RuleOf(const Options& options) {
  const auto found = std::ranges::find(Rules(), options.rule(), &RuleInfo::rule);
  return found == Rules().end() ? Rules().front() : *found;
}

absl::StatusOr<v1::Rule> ParseRule(std::string_view name) {
  const auto found = std::ranges::find(Rules(), name, &RuleInfo::name);
  if (found != Rules().end()) return found->rule;
  return Invalid("unknown rule ", Quoted(name), "; the rules are ", RuleNames());
}

v1::Rule RuleForBaseline(const Options& options) {
  const auto is_of_baseline = [](const std::string& text) {
    const absl::StatusOr<Gate> gate = Gate::Parse(text);
    return gate.ok() && gate->is_on<v1::BaselineFigures>();
  };
  const bool is_by_factor = options.has_factor() || options.has_atol() || options.has_atol_rms() ||
                            options.baseline_metric() != v1::BASELINE_METRIC_UNSPECIFIED ||
                            std::ranges::any_of(options.require(), is_of_baseline);
  return is_by_factor ? v1::RULE_BASELINE : v1::RULE_AUTO;
}

std::string_view MetricName(v1::BaselineMetric metric) {
  if (metric == v1::BASELINE_METRIC_BOTH) return "both";
  return metric == v1::BASELINE_METRIC_RELATIVE_L2 ? "relativeL2" : "maxAbs";
}

std::string RuleNames() {
  return absl::StrJoin(Rules(), ", ", [](std::string* out, const RuleInfo& r) { *out += r.name; });
}

}  // namespace tensorcmp
