#include "client/cli/flags.h"

#include <CLI/CLI.hpp>

#include "absl/strings/numbers.h"
#include "core/options.h"
#include "core/routes.h"
#include "core/rules.h"
#include "core/text.h"

namespace tensorcmp {
namespace {

constexpr std::string_view kExamples = R"(Examples:
  tensorcmp compare out.npy ref.npy
  tensorcmp compare out.npy ref.npy --rtol 1e-3 --atol 0 --equal-nan
  tensorcmp compare int8.safetensors f32.safetensors --rule none --require 'cosine>=0.995'
  tensorcmp compare c.npy ref.npy --rule dot-product --bound abs.npy --ks 1024 --accumulator f32
  tensorcmp compare out.bin ref.npy --actual-dtype bf16 --actual-shape 8,4096
  tensorcmp compare out.npy ref.npy --server 127.0.0.1:50051 --format json
  tensorcmp compare /data/out.npy /data/ref.npy --server unix:/run/tensorcmp.sock --file-ranges

Exit status: 0 if everything passed, 1 if something failed, 2 if something could not be compared.)";

// The parsers are stricter than CLI11's own, which take "" as 0 and "010" as 8.
absl::StatusOr<double> ParseNumber(std::string_view text) {
  if (double value = 0; absl::SimpleAtod(text, &value)) return value;
  return Invalid(Quoted(text), " is not a number such as 0.001 or 1e-3");
}

template <class Integer>
absl::StatusOr<Integer> ParseWhole(std::string_view text) {
  if (Integer value = 0; absl::SimpleAtoi(text, &value) && value >= 0) return value;
  return Invalid(Quoted(text), " is not a whole number from 0 to ",
                 std::numeric_limits<Integer>::max());
}

absl::StatusOr<std::string> ParseText(std::string_view text) {
  if (text.empty()) return Invalid("it is empty");
  return std::string(text);
}

// Empty for "all".
absl::StatusOr<std::optional<int64_t>> ParseListing(std::string_view text) {
  if (text == "all") return std::optional<int64_t>();
  const absl::StatusOr<int64_t> count = ParseWhole<int64_t>(text);
  if (!count.ok()) return Invalid(Quoted(text), " is neither a whole number nor all");
  return std::optional(*count);
}

// Adds flags under one heading of the help.
class Group {
 public:
  Group(CLI::App& app, std::string heading) : app_(app), heading_(std::move(heading)) {}

  template <class Parse, class Store>
  CLI::Option* Value(const std::string& name, const std::string& form, const std::string& help,
                     Parse parse, Store store) {
    const auto on_value = [name, parse, store](const std::string& text) {
      const auto value = parse(text);
      if (!value.ok()) throw CLI::ValidationError(name, std::string(value.status().message()));
      store(*value);
    };
    return app_.add_option_function<std::string>(name, on_value, help)
        ->option_text(form)
        ->group(heading_);
  }

  CLI::Option* Switch(const std::string& name, const std::string& help,
                      const std::function<void()>& store) {
    return app_.add_flag_callback(name, store, help)->group(heading_);
  }

 private:
  CLI::App& app_;
  std::string heading_;
};

void AddRuleFlags(CLI::App& app, v1::Options& o) {
  Group group(app, "What matches");
  group.Value("--rule", "NAME", "One of " + RuleNames() + ". The default is close.", ParseRule,
              [&o](v1::Rule rule) { o.set_rule(rule); });
  group.Value("--atol", "X", "Absolute tolerance. The default depends on the types.", ParseNumber,
              [&o](double x) { o.set_atol(x); });
  group.Value("--rtol", "X", "Relative tolerance. The default depends on the types.", ParseNumber,
              [&o](double x) { o.set_rtol(x); });
  group.Value("--ulps", "X", "For the rule ulp: units in the last place (1).", ParseNumber,
              [&o](double x) { o.set_ulps(x); });
  group.Switch("--equal-nan", "Let two NaNs match.", [&o] { o.set_equal_nan(true); });
  group.Switch("--check-dtype", "Fail if the two types differ.", [&o] { o.set_check_dtype(true); });
  group.Value("--max-mismatch-fraction", "X", "The share of finite pairs that may mismatch (0).",
              ParseNumber, [&o](double x) { o.set_max_mismatch_fraction(x); });
  group
      .Value("--require", "GATE", "A bound on a figure, such as 'cosine>=0.995'. May be repeated.",
             ParseText, [&o](const std::string& gate) { o.add_require(gate); })
      ->trigger_on_parse();
  group.Value("--nnfw-tolerance", "N", "For the rule nnfw: the tolerance level (1).",
              ParseWhole<int64_t>, [&o](int64_t n) { o.set_nnfw_tolerance(n); });
  group.Value("--mindspore-threshold", "X",
              "For the rule mindspore: the largest mean error (0.005).", ParseNumber,
              [&o](double x) { o.set_mindspore_threshold(x); });
}

void AddDotProductFlags(CLI::App& app, CompareCommand& command) {
  Group group(app, "For --rule dot-product");
  v1::Options& o = command.options;
  group.Value("--bound", "FILE", "The same operation run on its operands' absolute values.",
              ParseText, [&command](const std::string& path) { command.paths[kBound] = path; });
  group.Value("--ks", "N", "How many products each sum has; a bias counts as one.",
              ParseWhole<int64_t>, [&o](int64_t n) { o.set_ks(n); });
  group.Value("--accumulator", "TYPE", "f32, f16 or bf16. The default is ACTUAL's type.", ParseType,
              [&o](DType type) { o.set_accumulator(ToWire(type)); });
  group.Value("--data-set", "0..5", "Judge as TOSA does for this data set.", ParseWhole<int32_t>,
              [&o](int32_t n) { o.set_data_set(n); });
  group.Value("--edition", "0.90|1.0", "The version of TOSA's test (0.90).", ParseEdition,
              [&o](v1::Edition edition) { o.set_edition(edition); });
}

void AddFileFlags(CLI::App& app, CompareCommand& command) {
  Group group(app, "For files that do not describe themselves");
  const auto add = [&](const std::string& prefix, FileHints& hints, const std::string& type_help,
                       const std::string& shape_help) {
    group.Value(prefix + "dtype", "TYPE", type_help, ParseType,
                [&hints](DType type) { hints.type = type; });
    group.Value(prefix + "shape", "2,3", shape_help, ParseShape,
                [&hints](const Dims& dims) { hints.shape = dims; });
  };
  add("--", command.shared_hints, "One of " + TypeNames() + ".", "The shape of raw bytes.");
  for (const Role role : {kActual, kExpected}) {
    const std::string help = "The same, for " + absl::AsciiStrToUpper(kRoleNames[role]) + " alone.";
    add(absl::StrCat("--", kRoleNames[role], "-"), command.hints[role], help, help);
  }
}

void AddPlaceFlags(CLI::App& app, CompareCommand& command) {
  Group group(app, "Where it runs");
  group
      .Value("--backend", "auto|cuda|cpu", "In this process. For files, auto is the CPU.",
             ParseText, [&command](const std::string& name) { command.backend = name; })
      ->check(CLI::IsMember({"auto", "cuda", "cpu"}));
  group.Value("--threads", "N", "In this process. The default, 0, is one for each core.",
              ParseWhole<int>, [&command](int count) { command.threads = count; });
  group.Switch("--file-ranges", "On a server that reads the files itself; it needs --allow-dir.",
               [&command] { command.file_ranges = true; });
  command.server.AddTo(app, "this process");
}

void AddOutputFlags(CLI::App& app, CompareCommand& command) {
  Group group(app, "Output");
  group.Value("--list-mismatches", "N|all", "How many to list for each tensor (10).", ParseListing,
              [&o = command.options](std::optional<int64_t> count) {
                count ? o.set_list_mismatches(*count) : o.set_list_all_mismatches(true);
              });
  group
      .Value("--format", "text|json", "The report's form (text).", ParseText,
             [&command](const std::string& name) { command.json = name == "json"; })
      ->check(CLI::IsMember({"text", "json"}));
}

}  // namespace

void AddCompareFlags(CLI::App& app, CompareCommand& command) {
  app.add_option("ACTUAL", command.paths[kActual],
                 "The output under test: .npy, .safetensors or raw bytes.")
      ->required()
      ->option_text(" ");
  app.add_option("EXPECTED", command.paths[kExpected], "The reference. Tensors pair up by name.")
      ->required()
      ->option_text(" ");
  AddRuleFlags(app, command.options);
  AddDotProductFlags(app, command);
  AddFileFlags(app, command);
  AddPlaceFlags(app, command);
  AddOutputFlags(app, command);
  app.footer(std::string(kExamples));
}

}  // namespace tensorcmp
