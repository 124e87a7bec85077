#include "core/options/option_table.h"

#include <google/protobuf/util/json_util.h>

#include <algorithm>

#include "absl/strings/str_replace.h"
#include "core/limits.h"
#include "core/options/rules.h"
#include "core/tensor/types.h"
#include "kernels/reduce/logits.h"

namespace tensorcmp {
namespace {

using google::protobuf::FieldDescriptor;

std::vector<OptionInfo> MakeTable() {
  using G = OptionGroup;
  constexpr double kFinite = std::numeric_limits<double>::max();
  const std::string use_none = "use the rule none";
  return {
      {"rule", G::kRule, "NAME", "One of " + RuleNames() + ". The default is close."},
      {"precision", G::kRule, "TYPE",
       "For the rule auto: the arithmetic's, such as tf32 or bf16, if not the stored type's."},
      {"atol", G::kRule, "X", "Absolute tolerance. The default depends on the types."},
      {"atol_rms", G::kRule, "X", "Set atol to X times the root mean square of each EXPECTED.", 0,
       kFinite, use_none},
      {"rtol", G::kRule, "X", "Relative tolerance. The default depends on the types.", 0, kFinite,
       "that means nothing where expected is 0, so " + use_none},
      {"steps", G::kRule, "X", "For quantized tensors: the absolute tolerance, in steps (1).", 0,
       kFinite, use_none},
      {"ulps", G::kRule, "X", "For the rule ulp: units in the last place (1)."},
      {"equal_nan", G::kRule, "", "Let two NaNs match."},
      {"check_dtype", G::kRule, "", "Fail if the two types differ."},
      {"max_mismatch_fraction", G::kRule, "X", "The share of finite pairs that may mismatch (0).",
       0, 1, "it must be from 0 to 1"},
      {"require", G::kRule, "GATE",
       "A bound on a figure, such as 'cosine>=0.995'. May be repeated."},
      {"nnfw_tolerance", G::kRule, "N", "For the rule nnfw: the tolerance level (1)."},
      {"mindspore_threshold", G::kRule, "X",
       "For the rule mindspore: the largest mean error (0.005)."},
      {"logits", G::kRule, "",
       "Take the last axis as scores, for gates on top1Agreement, topKOverlap, meanKl and maxKl."},
      {"top_k", G::kRule, "N", "For --logits: the top scores that topKOverlap looks at (5).", 1,
       kMaxTopK, absl::StrCat("it must be from 1 to ", kMaxTopK)},
      {"factor", G::kBaseline, "X",
       "For the rule baseline: how many times its error is allowed (2), beside --atol.", 0, kFinite,
       use_none},
      {"baseline_metric", G::kBaseline, "NAME",
       "For the rule baseline: maxAbs, relativeL2 or both (the default)."},
      {"ks", G::kDotProduct, "N", "How many products each sum has; a bias counts as one."},
      {"accumulator", G::kDotProduct, "TYPE", "f32, f16 or bf16. The default is ACTUAL's type."},
      {"data_set", G::kDotProduct, "0..5", "Judge as TOSA does for this data set.", 0, 5,
       "TOSA's data sets are 0 to 5"},
      {"edition", G::kDotProduct, "0.90|1.0", "The version of TOSA's test (0.90)."},
      {"tosa", G::kDotProduct, "JSON",
       "For the rule tosa: a tensor's entry in desc.json, without its shape. See tosa-verify."},
      {"ignore_below", G::kMask, "X", "Mask the elements where both sides are at most X.",
       -kInfinity, kFinite, "it must be a number or minus infinity"},
      {"explain", G::kOutput, "", "Read what fails again, and say where, by how much and why."},
      {"list_mismatches", G::kOutput, "N|all", "How many to list for each tensor (10).", 0,
       kMaxListedPerPair, absl::StrCat("the limit is ", kMaxListedPerPair)},
      {"list_all_mismatches", G::kNone},
  };
}

absl::StatusOr<int> ParseEnum(const FieldDescriptor& field, std::string_view text) {
  if (field.enum_type() == v1::Rule_descriptor()) return ParseRule(text);
  if (field.enum_type() == v1::Edition_descriptor()) {
    if (text == "0.90" || text == "1.0") return text == "1.0" ? v1::EDITION_1_0 : v1::EDITION_0_90;
    return Invalid("unknown edition ", Quoted(text), "; the editions are 0.90 and 1.0");
  }
  if (field.enum_type() == v1::BaselineMetric_descriptor()) {
    for (const auto metric :
         {v1::BASELINE_METRIC_BOTH, v1::BASELINE_METRIC_MAX_ABS, v1::BASELINE_METRIC_RELATIVE_L2}) {
      if (text == MetricName(metric)) return metric;
    }
    return Invalid("unknown metric ", Quoted(text),
                   "; the metrics are both, maxAbs and relativeL2");
  }
  TENSORCMP_ASSIGN_OR_RETURN(const DType type, ParseType(text));
  return ToWire(type);
}

}  // namespace

const FieldDescriptor& OptionInfo::field() const {
  return *v1::Options::descriptor()->FindFieldByName(name);
}

std::string OptionInfo::key() const { return absl::StrReplaceAll(name, {{"_", "-"}}); }

bool OptionInfo::takes_word() const {
  return field().cpp_type() == FieldDescriptor::CPPTYPE_ENUM ||
         field().cpp_type() == FieldDescriptor::CPPTYPE_MESSAGE ||
         (field().cpp_type() == FieldDescriptor::CPPTYPE_STRING && !field().is_repeated());
}

std::span<const OptionInfo> OptionTable() {
  static const std::vector<OptionInfo> table = MakeTable();
  return table;
}

const OptionInfo* FindOption(std::string_view name) {
  const auto found = std::ranges::find(OptionTable(), name, &OptionInfo::name);
  return found == OptionTable().end() ? nullptr : &*found;
}

absl::Status CheckOptionRange(const OptionInfo& option, const v1::Options& options) {
  const FieldDescriptor* field = &option.field();
  const auto& reflection = *v1::Options::GetReflection();
  double value = option.least;
  if (field->type() == FieldDescriptor::TYPE_DOUBLE) value = reflection.GetDouble(options, field);
  if (field->type() == FieldDescriptor::TYPE_INT32) value = reflection.GetInt32(options, field);
  if (field->type() == FieldDescriptor::TYPE_INT64) {
    value = static_cast<double>(reflection.GetInt64(options, field));
  }
  if (value >= option.least && value <= option.most) return absl::OkStatus();
  const bool lacks_sign = option.least >= 0 && !(value >= 0);
  return Invalid(option.name, " is ", value == kInfinity ? "infinite" : Shortest(value), "; ",
                 lacks_sign ? "it must be a number, 0 or more" : option.requirement);
}

absl::Status SetOption(const OptionInfo& option, std::string_view text, v1::Options& options) {
  using Reflection = google::protobuf::Reflection;
  const FieldDescriptor& field = option.field();
  const auto set = [&](auto setter, const auto& parsed) {
    if (parsed.ok()) (v1::Options::GetReflection()->*setter)(&options, &field, *parsed);
    return parsed.status();
  };
  if (field.number() == v1::Options::kListMismatchesFieldNumber &&
      !ParseInteger<int64_t>(text).ok()) {
    if (text != "all") return Invalid(Quoted(text), " is neither a whole number nor all");
    options.set_list_all_mismatches(true);
    return absl::OkStatus();
  }
  switch (field.cpp_type()) {
    case FieldDescriptor::CPPTYPE_DOUBLE:
      return set(&Reflection::SetDouble, ParseNumber(text));
    case FieldDescriptor::CPPTYPE_INT64:
      return set(&Reflection::SetInt64, ParseInteger<int64_t>(text));
    case FieldDescriptor::CPPTYPE_INT32:
      return set(&Reflection::SetInt32, ParseInteger<int32_t>(text));
    case FieldDescriptor::CPPTYPE_BOOL:
      return set(&Reflection::SetBool, ParseSwitch(text));
    case FieldDescriptor::CPPTYPE_ENUM:
      return set(&Reflection::SetEnumValue, ParseEnum(field, text));
    case FieldDescriptor::CPPTYPE_MESSAGE:
      return google::protobuf::util::JsonStringToMessage(
          text, v1::Options::GetReflection()->MutableMessage(&options, &field));
    default:
      return set(field.is_repeated()
                     ? &Reflection::AddString
                     : static_cast<decltype(&Reflection::AddString)>(&Reflection::SetString),
                 ParseText(text));
  }
}

std::vector<Flag> OptionFlags(OptionGroup group, v1::Options& options) {
  std::vector<Flag> flags;
  for (const OptionInfo& option : OptionTable()) {
    if (option.group != group) continue;
    const Flag::Kind kind = option.field().is_repeated() ? Flag::kRepeated
                            : option.form.empty()        ? Flag::kSwitch
                                                         : Flag::kValue;
    flags.push_back({option.key(), std::string(option.form), option.help,
                     [&](std::string_view text) { return SetOption(option, text, options); },
                     kind});
  }
  return flags;
}

}  // namespace tensorcmp
