#include "core/options/tosa.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "base/text.h"
#include "core/tensor/types.h"

namespace tensorcmp {
namespace {

using v1::TosaCheck;

// TOSA keeps an INT4 in a signed byte, and an INT48 in eight.
constexpr auto kTosaTypes = std::to_array<TosaType>({
    {"FP32", DType::kF32},
    {"FP16", DType::kF16},
    {"BF16", DType::kBf16},
    {"FP8E4M3", DType::kF8e4m3fn},
    {"FP8E5M2", DType::kF8e5m2},
    {"FP8UE8M0", DType::kF8e8m0},
    {"FP6E2M3", DType::kF6e2m3},
    {"FP6E3M2", DType::kF6e3m2},
    {"FP4E2M1", DType::kF4e2m1},
    {"MXINT8", DType::kI8, true},
    {"BOOL", DType::kBool},
    {"INT4", DType::kI8},
    {"INT8", DType::kI8},
    {"INT16", DType::kI16},
    {"INT32", DType::kI32},
    {"INT48", DType::kI64},
    {"INT64", DType::kI64},
    {"SHAPE", DType::kI64},
});

TosaFormat TosaFormatOf(const TosaType& type) {
  if (type.is_fixed_point) {
    return {.highest = 127 * kMxint8Unit, .lowest = -128 * kMxint8Unit, .saturates = true};
  }
  const TypeInfo& info = Info(type.type);
  if (!IsFloat(type.type)) return {};
  const bool is_e4m3 = type.type == DType::kF8e4m3fn;
  return {.ulp = UlpScaleOf(type.type),
          .highest = HighestValue(info),
          .lowest = -HighestValue(info),
          .may_flush = info.bits > 8,
          .needs_nan = info.has_infinity() || is_e4m3,
          .overflows_to_nan = is_e4m3,
          .saturates = info.specials == Specials::kNone};
}

void UseTest(TosaTest test, Plan& plan) {
  MakeGeneral(plan);
  plan.test = ElementTest::kTosa;
  plan.has_worst = true;
  plan.tosa.test = test;
}

template <TosaTest kTest>
void PlanWithoutSettings(const TosaCheck& /*check*/, const TosaType& /*type*/, Plan& plan) {
  UseTest(kTest, plan);
}

void PlanExact(const TosaCheck& /*check*/, const TosaType& /*type*/, Plan& plan) {
  if (plan.tosa.format.may_flush) return UseTest(TosaTest::kUlps, plan);
  plan.tolerance = {};
  plan.equal_nan = true;
}

void PlanUlp(const TosaCheck& check, const TosaType& type, Plan& plan) {
  const v1::TosaUlp& info = check.ulp_info();
  const TwoSided count{info.has_ulp_lower() ? info.ulp_lower() : info.ulp(), info.ulp()};
  const TwoSided units{count.inward * kMxint8Unit, count.outward * kMxint8Unit};
  plan.tosa.ulps = type.is_fixed_point ? TosaUlps{.least = units} : TosaUlps{.count = count};
  UseTest(TosaTest::kUlps, plan);
}

void PlanRelative(const TosaCheck& check, const TosaType& /*type*/, Plan& plan) {
  const v1::TosaRelative& info = check.relative_info();
  const double least = info.max() * info.scale();
  plan.tosa.ulps = {{info.ulp_bound(), info.ulp_bound()}, {least, least}};
  UseTest(TosaTest::kUlps, plan);
}

void PlanMaxRelative(const TosaCheck& check, const TosaType& type, Plan& plan) {
  const v1::TosaRelative& info = check.max_relative_info();
  const bool is_fp8 = Info(type.type).bits == 8;
  // An fp8 result is taken for an f32 one that was then rounded.
  const TypeInfo& computed = Info(is_fp8 ? DType::kF32 : type.type);
  const double size = std::max(info.max(), PowerOfTwo(computed.min_exponent));
  const double ulps = info.ulp_bound() * size * PowerOfTwo(-computed.fraction_bits);
  const double least = std::max(info.max() * info.scale(), ulps);
  plan.tosa.ulps.least = {least, least};
  UseTest(is_fp8 ? TosaTest::kWidened : TosaTest::kUlps, plan);
}

void PlanAbsError(const TosaCheck& check, const TosaType& type, Plan& plan) {
  const v1::TosaAbsError& info = check.abs_error_info();
  const double divisor = info.has_normal_divisor() ? info.normal_divisor() : 1;
  plan.tosa.abs_error = {std::exp2(-Info(type.type).fraction_bits / divisor), info.base_bound(),
                         info.lower_bound(), info.max_compare(), info.bound_as_magnitude()};
  UseTest(TosaTest::kAbsError, plan);
}

void PlanProduct(const TosaCheck& check, const TosaType& /*type*/, Plan& plan) {
  const int64_t n = check.reduce_product_info().n();
  const double rounding = plan.tosa.format.ulp.epsilon / 2;
  plan.tosa.product = {n, Power(1 + rounding, n - 1), Power(1 - rounding, n - 1)};
  UseTest(plan.types.Has(kBound) ? TosaTest::kBoundedProduct : TosaTest::kProduct, plan);
}

double ElementLimit(const v1::TosaDotProduct& info) {
  return info.abs_bound() > 0 ? static_cast<double>(info.abs_bound())
                              : 2 * static_cast<double>(info.ksb());
}

void PlanDotProduct(const TosaCheck& check, const TosaType& type, Plan& plan) {
  plan.test = ElementTest::kDotProduct;
  plan.has_worst = true;
  plan.dot_product =
      MakeDotProduct(type.type, type.type, ElementLimit(check.dot_product_info()), true);
  plan.dot_product.is_tosa = true;
}

bool IsAny(const TosaType& /*type*/) { return true; }
bool IsReal(const TosaType& type) { return type.is_real(); }
bool IsArithmeticFloat(const TosaType& type) { return IsFloat(type.type) && IsPlain(type.type); }
bool IsRescaled(const TosaType& type) {
  return type.name == "INT8" || type.name == "INT16" || type.name == "INT32";
}

enum class BoundUse : uint8_t { kNone, kOptional, kNeeded };

struct TosaMode {
  std::string_view name;
  bool (*takes)(const TosaType& type);
  BoundUse bound;
  void (*plan)(const TosaCheck& check, const TosaType& type, Plan& plan);
};

constexpr auto kTosaModes = std::to_array<TosaMode>({
    {"EXACT", IsAny, BoundUse::kNone, PlanExact},
    {"ULP", IsReal, BoundUse::kNone, PlanUlp},
    {"DOT_PRODUCT", IsArithmeticFloat, BoundUse::kNeeded, PlanDotProduct},
    {"ABS_ERROR", IsArithmeticFloat, BoundUse::kNeeded, PlanAbsError},
    {"REDUCE_PRODUCT", IsArithmeticFloat, BoundUse::kOptional, PlanProduct},
    {"MAX_RELATIVE", IsArithmeticFloat, BoundUse::kNone, PlanMaxRelative},
    {"RELATIVE", IsArithmeticFloat, BoundUse::kNone, PlanRelative},
    {"PRECOMPUTED", IsArithmeticFloat, BoundUse::kNeeded,
     PlanWithoutSettings<TosaTest::kPrecomputed>},
    {"FROM_BLOCK", IsArithmeticFloat, BoundUse::kNeeded, PlanWithoutSettings<TosaTest::kFromBlock>},
    {"FP_SPECIAL", IsArithmeticFloat, BoundUse::kNeeded,
     PlanWithoutSettings<TosaTest::kSpecialValues>},
    {"RESCALE_INEXACT", IsRescaled, BoundUse::kNeeded, PlanWithoutSettings<TosaTest::kBetween>},
});

template <class Row, size_t kSize>
absl::StatusOr<Row> FindRow(const std::array<Row, kSize>& table, std::string_view field,
                            std::string_view name) {
  const auto found = std::ranges::find(table, name, &Row::name);
  if (found != table.end()) return *found;
  return Invalid(
      "TOSA has no ", field, " ", Quoted(name), "; it has ",
      absl::StrJoin(table, ", ", [](std::string* out, const Row& r) { *out += r.name; }));
}

absl::StatusOr<TosaMode> ModeOf(const TosaCheck& check) {
  return FindRow(kTosaModes, "mode", check.mode());
}

absl::Status CheckSettings(const TosaCheck& check) {
  const auto& dot = check.dot_product_info();
  const auto& abs = check.abs_error_info();
  const auto& relative =
      check.mode() == "RELATIVE" ? check.relative_info() : check.max_relative_info();
  const std::pair<std::string_view, double> settings[] = {
      {"ulp", check.ulp_info().ulp()},
      {"ulp_lower", check.ulp_info().ulp_lower()},
      {"ksb", dot.ksb()},
      {"variance_error_bound", std::max(dot.variance_error_bound(), 0.0)},
      {"lower_bound", abs.lower_bound()},
      {"max_compare", abs.max_compare()},
      {"base_bound", abs.base_bound()},
      {"max", relative.max()},
      {"scale", relative.scale()},
      {"ulp_bound", relative.ulp_bound()},
  };
  for (const auto& [name, value] : settings) {
    if (value >= 0 && value < kInfinity) continue;
    return Invalid(name, " is ", Shortest(value), "; it must be finite, and 0 or more");
  }
  if (abs.has_normal_divisor() && !(abs.normal_divisor() > 0)) {
    return Invalid("normal_divisor is ", Shortest(abs.normal_divisor()), "; it must be positive");
  }
  if (check.mode() == "REDUCE_PRODUCT" && check.reduce_product_info().n() < 1) {
    return Invalid("REDUCE_PRODUCT needs n, the number of factors, of at least 1");
  }
  return absl::OkStatus();
}

absl::Status CheckOperands(const TosaMode& mode, const TosaType& type, const OperandTypes& types) {
  if (Unpacked(types.of[kActual]) != type.type || types.Has(kActualScale) != type.is_fixed_point) {
    return Invalid(type.name, " needs an actual of ", Info(type.type).name,
                   type.is_fixed_point ? " with the scale 2^-6" : " with no scale", ", not ",
                   Info(types.of[kActual]).name);
  }
  if (!types.Has(kBound)) {
    return mode.bound == BoundUse::kNeeded ? Invalid(mode.name, " needs a bound")
                                           : absl::OkStatus();
  }
  if (mode.bound == BoundUse::kNone) return Invalid(mode.name, " uses no bound; leave it out");
  if (types.is_scaled() || !IsPlain(types.of[kExpected]) || !IsPlain(types.of[kBound])) {
    return Invalid(mode.name, " needs an expected and a bound of ",
                   type.is_real() ? "f64" : Info(type.type).name, ", with no scales");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<TosaType> TosaTypeOf(const TosaCheck& check) {
  TENSORCMP_ASSIGN_OR_RETURN(TosaType type, FindRow(kTosaTypes, "data_type", check.data_type()));
  if (check.mode() == "RESCALE_INEXACT" && check.rescale_inexact_info().unsigned_data()) {
    if (type.type == DType::kI8) type.type = DType::kU8;
    if (type.type == DType::kI16) type.type = DType::kU16;
  }
  return type;
}

absl::Status CheckTosa(const TosaCheck& check) {
  TENSORCMP_ASSIGN_OR_RETURN(const TosaMode mode, ModeOf(check));
  TENSORCMP_ASSIGN_OR_RETURN(const TosaType type, TosaTypeOf(check));
  if (!mode.takes(type)) return Invalid("TOSA has no ", mode.name, " test for ", type.name);
  if (type.name == "INT32" && check.rescale_inexact_info().unsigned_data()) {
    return Invalid("TOSA has no unsigned INT32");
  }
  return CheckSettings(check);
}

bool TosaTakesBound(const TosaCheck& check) { return ModeOf(check)->bound != BoundUse::kNone; }

absl::Status PlanTosa(const TosaCheck& check, Plan& plan) {
  TENSORCMP_ASSIGN_OR_RETURN(const TosaMode mode, ModeOf(check));
  TENSORCMP_ASSIGN_OR_RETURN(const TosaType type, TosaTypeOf(check));
  TENSORCMP_RETURN_IF_ERROR(CheckOperands(mode, type, plan.types));
  plan.tosa.format = TosaFormatOf(type);
  mode.plan(check, type, plan);
  return absl::OkStatus();
}

std::string DescribeTosa(const TosaCheck& check) {
  std::string text = absl::StrCat("TOSA's ", Printable(check.mode()), " test");
  if (check.mode() == "ULP") absl::StrAppend(&text, " of ", Shortest(check.ulp_info().ulp()));
  return absl::StrCat(text, " for ", Printable(check.data_type()));
}

double TosaVariance(const v1::TosaDotProduct& info) {
  return info.variance_error_bound() > 0 ? info.variance_error_bound()
                                         : 4 * 0.4 * static_cast<double>(info.ksb());
}

}  // namespace tensorcmp
