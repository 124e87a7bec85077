#include "client/formats/policy_file.h"

#include <filesystem>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "base/arithmetic.h"
#include "base/sha256.h"
#include "base/text.h"
#include "client/formats/content.h"
#include "client/formats/limits.h"
#include "client/formats/mask_file.h"
#include "client/formats/toml_text.h"
#include "core/options/option_table.h"
#include "core/options/options.h"
#include "core/tensor/roles.h"

// toml++ asserts things that a mistyped file breaks, such as a key after "[", and then reports the
// mistake well. Under NDEBUG it would promise them to the optimizer.
#pragma push_macro("NDEBUG")
#undef NDEBUG
#define TOML_ASSERT(condition) static_assert(true)
#define TOML_EXCEPTIONS 0
#include <toml++/toml.h>
#pragma pop_macro("NDEBUG")

namespace tensorcmp {
namespace {

using google::protobuf::FieldDescriptor;
using Layer = Policy::Layer;

constexpr int64_t kMaxPolicyBytes = 16 << 20;

absl::Status At(const toml::source_region& place, const absl::Status& status) {
  return Within(absl::StrCat("line ", place.begin.line), status);
}

absl::Status Unknown(std::string_view key, bool is_top) {
  std::vector<std::string> keys = {
      is_top ? "version, tensors, actual, expected" : "match, optional", "mask, mask-shape"};
  for (const OptionInfo& option : OptionTable()) keys.push_back(option.key());
  return Invalid("unknown key ", Quoted(key), "; the keys ", is_top ? "" : "in [[tensors]] ",
                 "are ", absl::StrJoin(keys, ", "));
}

absl::StatusOr<std::vector<std::string>> ReadTexts(const toml::node& node) {
  if (node.is_string()) return std::vector{node.as_string()->get()};
  absl::Status wrong = Invalid("it must be a text in quotes, or a list of those");
  if (!node.is_array()) return wrong;
  std::vector<std::string> texts;
  for (const toml::node& item : *node.as_array()) {
    if (!item.is_string()) return wrong;
    texts.push_back(item.as_string()->get());
  }
  return texts;
}

absl::Status ReadGates(const toml::node& node, bool is_top, v1::Options& options) {
  TENSORCMP_ASSIGN_OR_RETURN(const std::vector<std::string> texts, ReadTexts(node));
  for (const std::string& text : texts) {
    TENSORCMP_ASSIGN_OR_RETURN(const Gate gate, Gate::Parse(text));
    if (gate.is_total() && !is_top) {
      return Invalid("a gate on total judges the whole run; move it above the first [[tensors]]");
    }
    options.add_require(text);
  }
  return absl::OkStatus();
}

absl::Status ReadNumber(const OptionInfo& option, const toml::node& node, v1::Options& options) {
  const FieldDescriptor& field = option.field();
  const auto& reflection = *v1::Options::GetReflection();
  if (field.cpp_type() == FieldDescriptor::CPPTYPE_DOUBLE) {
    const double value = node.is_number() ? node.value_or(kNotANumber) : kNotANumber;
    if (!(value >= std::min(option.least, 0.0))) {
      return Invalid("it must be a number, ", option.least < 0 ? "" : "0 or more, ",
                     "without quotes");
    }
    reflection.SetDouble(&options, &field, value);
    return absl::OkStatus();
  }
  const int64_t value = node.is_integer() ? node.as_integer()->get() : -1;
  const bool is_wide = field.cpp_type() == FieldDescriptor::CPPTYPE_INT64;
  if (value < 0) return Invalid("it must be a whole number, 0 or more, without quotes");
  if (!is_wide && !std::in_range<int32_t>(value)) return Invalid("it is too large");
  is_wide ? reflection.SetInt64(&options, &field, value)
          : reflection.SetInt32(&options, &field, static_cast<int32_t>(value));
  return absl::OkStatus();
}

absl::Status ReadOption(const OptionInfo& option, const toml::node& node, bool is_top,
                        v1::Options& options) {
  const FieldDescriptor& field = option.field();
  if (field.is_repeated()) return ReadGates(node, is_top, options);
  if (field.cpp_type() == FieldDescriptor::CPPTYPE_BOOL) {
    if (!node.is_boolean()) return Invalid("it must be true or false, without quotes");
    return SetOption(option, node.as_boolean()->get() ? "true" : "false", options);
  }
  const bool is_word = option.takes_word() ||
                       (option.name == "list_mismatches" && node.value<std::string>() == "all");
  if (!is_word) return ReadNumber(option, node, options);
  if (!node.is_string()) return Invalid("it must be a text in quotes");
  return SetOption(option, node.as_string()->get(), options);
}

absl::Status ReadMaskPath(const toml::node& node, Layer& layer) {
  layer.masks = {node.value_or(std::string())};
  if (!layer.masks->path.empty() || node.value_exact<bool>() == false) return absl::OkStatus();
  return Invalid("it must be a file's path in quotes, or false for no mask");
}

absl::Status ReadMaskShape(const toml::node& node, Layer& layer) {
  absl::Status wrong = Invalid("it must be a list of sizes, such as [4, 128, 1]");
  if (!node.is_array()) return wrong;
  if (layer.mask_shape) return Invalid("it is given twice");
  Dims& shape = layer.mask_shape.emplace();
  for (const toml::node& size : *node.as_array()) {
    if (shape.emplace_back(size.value_exact<int64_t>().value_or(-1)) < 0) return wrong;
  }
  return absl::OkStatus();
}

absl::StatusOr<Layer> ReadLayer(const toml::table& table, bool is_top) {
  Layer layer{.line = table.source().begin.line};
  for (const auto& [key, node] : table) {
    if (is_top && (key == "version" || key == "tensors" || key == "actual" || key == "expected"))
      continue;
    const auto within = [&](const absl::Status& status) {
      return At(key.source(), Within(key.str(), status));
    };
    if (!is_top && key == "match") {
      absl::StatusOr<std::vector<std::string>> patterns = ReadTexts(node);
      TENSORCMP_RETURN_IF_ERROR(within(patterns.status()));
      layer.patterns = *std::move(patterns);
      continue;
    }
    if (!is_top && key == "optional") {
      if (!node.is_boolean()) return within(Invalid("it must be true or false, without quotes"));
      layer.is_optional = node.as_boolean()->get();
      continue;
    }
    const std::string name = absl::StrReplaceAll(key.str(), {{"-", "_"}});
    if (name == "mask" || name == "mask_shape") {
      TENSORCMP_RETURN_IF_ERROR(
          within((name == "mask" ? ReadMaskPath : ReadMaskShape)(node, layer)));
      continue;
    }
    const OptionInfo* option = FindOption(name);
    if (option == nullptr) return At(key.source(), Unknown(key.str(), is_top));
    const FieldDescriptor* field = &option->field();
    if (std::ranges::count(layer.given, field) > 0) return within(Invalid("it is given twice"));
    TENSORCMP_RETURN_IF_ERROR(within(ReadOption(*option, node, is_top, layer.options)));
    layer.given.push_back(field);
  }
  if (layer.mask_shape && (!layer.masks || layer.masks->path.empty())) {
    return At(table.source(), Invalid("mask-shape needs a mask beside it"));
  }
  if (is_top || !layer.patterns.empty()) return layer;
  return At(table.source(), Invalid("[[tensors]] needs a pattern, such as match = \"*.weight\""));
}

absl::Status ReadDims(const toml::node& node, std::optional<Dims>& dims) {
  if (!node.is_array() || !std::ranges::all_of(*node.as_array(), &toml::node::is_integer)) {
    return Invalid("it must be a list of whole numbers");
  }
  dims.emplace();
  for (const toml::node& item : *node.as_array()) dims->push_back(item.as_integer()->get());
  return absl::OkStatus();
}

absl::Status ReadAssemblyKey(std::string_view key, const toml::node& node, Assembly& assembly) {
  using enum Assembly::Combine;
  const auto combine = [&](Assembly::Combine how) {
    const bool is_first = std::exchange(assembly.combine, how) == kNone;
    return is_first ? absl::OkStatus() : Invalid("give only one of join, sum and replicated");
  };
  if (key == "from") {
    TENSORCMP_ASSIGN_OR_RETURN(assembly.from, ReadTexts(node));
  } else if (key == "name" || key == "slice") {
    if (!node.is_string()) return Invalid("it must be a text in quotes");
    if (key == "name") assembly.name = node.as_string()->get();
    if (key == "slice") {
      TENSORCMP_ASSIGN_OR_RETURN(assembly.slice, ParseSlice(node.as_string()->get()));
    }
  } else if (key == "join") {
    if (!node.is_integer()) return Invalid("it must be an axis, such as 0");
    assembly.axis = node.as_integer()->get();
    return combine(kJoin);
  } else if (key == "permute" || key == "reshape") {
    return ReadDims(node, key == "permute" ? assembly.permutation : assembly.shape);
  } else if (key == "sum" || key == "replicated" || key == "keep" || key == "optional") {
    if (!node.is_boolean()) return Invalid("it must be true or false, without quotes");
    if (!node.as_boolean()->get()) return absl::OkStatus();
    if (key == "sum" || key == "replicated") return combine(key == "sum" ? kSum : kReplicated);
    (key == "keep" ? assembly.keeps_sources : assembly.is_optional) = true;
  } else {
    return Invalid(
        "it is unknown; the keys here are from, name, join, sum, replicated, slice, permute, "
        "reshape, keep, optional");
  }
  return absl::OkStatus();
}

// Returns the sections that start with [[key]].
absl::StatusOr<std::vector<const toml::table*>> SectionsOf(const toml::table& top,
                                                           std::string_view key) {
  std::vector<const toml::table*> tables;
  const toml::node* sections = top.get(key);
  if (sections == nullptr) return tables;
  if (!sections->is_array_of_tables()) {
    return At(sections->source(),
              Invalid("each section must start with [[", key, "]], in two brackets"));
  }
  for (const toml::node& section : *sections->as_array()) tables.push_back(section.as_table());
  return tables;
}

absl::Status ReadAssemblies(const toml::table& top, Role side, Policy& policy) {
  // Each section goes through all of a side's tensors.
  constexpr int64_t kMaxAssemblies = 1000;
  TENSORCMP_ASSIGN_OR_RETURN(const auto sections, SectionsOf(top, kRoleNames[side]));
  TENSORCMP_RETURN_IF_ERROR(CheckLimit(absl::StrCat("[[", kRoleNames[side], "]] sections"),
                                       std::ssize(sections), kMaxAssemblies));
  for (const toml::table* section : sections) {
    Assembly& assembly = policy.assemblies[side].emplace_back();
    assembly.place = absl::StrCat(policy.path, ": line ", section->source().begin.line);
    for (const auto& [key, node] : *section) {
      TENSORCMP_RETURN_IF_ERROR(At(
          key.source(), Within(Printable(key.str()), ReadAssemblyKey(key.str(), node, assembly))));
    }
    TENSORCMP_RETURN_IF_ERROR(At(section->source(), CheckAssembly(assembly)));
  }
  return absl::OkStatus();
}

absl::Status CheckVersion(const toml::table& top) {
  const toml::node* version = top.get("version");
  if (version == nullptr) {
    return Invalid("line 1: it has no version; put version = ", kPolicyVersion, " at the top");
  }
  const int64_t number = version->is_integer() ? version->as_integer()->get() : 0;
  if (number >= 1 && number <= kPolicyVersion) return absl::OkStatus();
  return At(version->source(),
            number < 1 ? Invalid("version must be a whole number, such as ", kPolicyVersion)
                       : Invalid("its version is ", number, ", and this tensorcmp reads up to ",
                                 kPolicyVersion, "; use a newer one"));
}

absl::StatusOr<Policy> ParseTomlPolicy(std::string_view text, const std::string& path) {
  if (text.find('\0') != std::string_view::npos) {
    return Invalid("it has zero bytes, so it is binary or UTF-16; a policy is TOML in UTF-8");
  }
  TENSORCMP_ASSIGN_OR_RETURN(const std::string prepared, PrepareToml(text));
  const toml::parse_result parsed = toml::parse(prepared);
  if (!parsed) return At(parsed.error().source(), Invalid(Printable(parsed.error().description())));
  const toml::table& top = parsed.table();
  TENSORCMP_RETURN_IF_ERROR(CheckVersion(top));
  Policy policy{path};
  TENSORCMP_ASSIGN_OR_RETURN(policy.for_all, ReadLayer(top, true));
  for (const Role side : kSides) TENSORCMP_RETURN_IF_ERROR(ReadAssemblies(top, side, policy));
  TENSORCMP_ASSIGN_OR_RETURN(const auto sections, SectionsOf(top, "tensors"));
  for (const toml::table* section : sections) {
    TENSORCMP_ASSIGN_OR_RETURN(policy.by_name.emplace_back(), ReadLayer(*section, false));
  }
  return policy;
}

absl::StatusOr<std::string> ReadAll(const std::string& path) {
  TENSORCMP_ASSIGN_OR_RETURN(const Content content, Content::OfFile(path));
  TENSORCMP_RETURN_IF_ERROR(CheckLimit("bytes", content.size(), kMaxPolicyBytes));
  return content.ReadText(0, content.size());
}

absl::Status OpenMasksOf(const std::string& policy_path, Layer& layer) {
  if (!layer.masks || layer.masks->path.empty()) return absl::OkStatus();
  absl::StatusOr<Masks> masks = OpenMasks(
      std::filesystem::path(policy_path).parent_path() / layer.masks->path, layer.mask_shape);
  if (!masks.ok()) return Within(policy_path + ": mask", masks.status());
  layer.masks = *std::move(masks);
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Policy> ParsePolicy(std::string_view toml, const std::string& path) {
  const DefaultArithmetic arithmetic;
  absl::StatusOr<Policy> policy = ParseTomlPolicy(toml, path);
  return policy.ok() ? std::move(policy) : Within(path, policy.status());
}

absl::StatusOr<Policy> ReadPolicy(const std::string& path) {
  const absl::StatusOr<std::string> text = ReadAll(path);
  TENSORCMP_RETURN_IF_ERROR(Within(path, text.status()));
  TENSORCMP_ASSIGN_OR_RETURN(Policy policy, ParsePolicy(*text, path));
  Sha256 hash;
  hash.Add(*text);
  policy.sha256 = hash.Hex();
  TENSORCMP_RETURN_IF_ERROR(OpenMasksOf(path, policy.for_all));
  for (Layer& layer : policy.by_name) TENSORCMP_RETURN_IF_ERROR(OpenMasksOf(path, layer));
  return policy;
}

}  // namespace tensorcmp
