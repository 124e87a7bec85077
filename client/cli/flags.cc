#include "client/cli/flags.h"

#include "absl/strings/str_join.h"
#include "client/cli/flag_group.h"
#include "client/formats/policy_file.h"
#include "client/lib/names.h"
#include "client/lib/rearrange.h"
#include "core/options.h"
#include "core/routes.h"
#include "core/rules.h"
#include "core/text.h"

namespace tensorcmp {
namespace {

constexpr std::string_view kExamples = R"(Examples:
  tensorcmp compare out.npy ref.npy
  tensorcmp compare out.npy ref.npy --rtol 1e-3 --atol 0 --equal-nan
  tensorcmp compare out.npy ref.npy --explain
  tensorcmp compare out.npy ref.npy --mask valid.npy --atol-rms 0.05 --rtol 0.02
  tensorcmp compare a.npy b.npy --logits --rule none --require 'meanKl<=0.05'
  tensorcmp compare new.safetensors f32.safetensors --baseline good.safetensors --html report.html
  tensorcmp compare dump/ reference/ --policy tolerances.toml
  tensorcmp compare int8.safetensors f32.safetensors --rule none --require 'cosine>=0.995'
  tensorcmp compare c.npy ref.npy --rule dot-product --bound abs.npy --ks 1024 --accumulator f32
  tensorcmp compare out.bin ref.npy --actual-dtype bf16 --actual-shape 8,4096
  tensorcmp compare dump/ test_data_set_0/ --include 'output_*' --junit results.xml
  tensorcmp compare model.pt model.safetensors.index.json --rule bitwise --rename '^module\.='
  tensorcmp compare int8.npy f32.npy --scale 0.05 --zero-point -3 --permute NHWC:NCHW
  tensorcmp compare out.npy ref.npy --server 127.0.0.1:50051 --format json
  tensorcmp compare /data/out.npy /data/ref.npy --server unix:/run/tensorcmp.sock --file-ranges

Exit status: 0 if everything passed, 1 if something failed, 2 if something could not be compared.)";

// Empty for "all".
absl::StatusOr<std::optional<int64_t>> ParseListing(std::string_view text) {
  if (text == "all") return std::optional<int64_t>();
  const absl::StatusOr<int64_t> count = ParseWhole<int64_t>(text);
  if (!count.ok()) return Invalid(Quoted(text), " is neither a whole number nor all");
  return std::optional(*count);
}

void AddRuleFlags(CLI::App& app, CompareCommand& command) {
  FlagGroup group(app, "What matches");
  v1::Options& o = command.options;
  group.Value("--policy", "FILE", "TOML with these flags for all tensors, and by their names.",
              ParseText, [&command](const std::string& path) {
                command.policy_path = path, command.policy = ReadPolicy(path);
              });
  group.Value("--rule", "NAME", "One of " + RuleNames() + ". The default is close.", ParseRule,
              [&o](v1::Rule rule) { o.set_rule(rule); });
  group.Value("--atol", "X", "Absolute tolerance. The default depends on the types.", ParseNumber,
              [&o](double x) { o.set_atol(x); });
  group.Value("--atol-rms", "X", "Set atol to X times the root mean square of each EXPECTED.",
              ParseNumber, [&o](double x) { o.set_atol_rms(x); });
  group.Value("--rtol", "X", "Relative tolerance. The default depends on the types.", ParseNumber,
              [&o](double x) { o.set_rtol(x); });
  group.Value("--steps", "X", "For quantized tensors: the absolute tolerance, in steps (1).",
              ParseNumber, [&o](double x) { o.set_steps(x); });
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
  group.Switch(
      "--logits",
      "Take the last axis as scores, for gates on top1Agreement, topKOverlap, meanKl and maxKl.",
      [&o] { o.set_logits(true); });
  group.Value("--top-k", "N", "For --logits: the top scores that topKOverlap looks at (5).",
              ParseWhole<int32_t>, [&o](int32_t n) { o.set_top_k(n); });
}

void AddMaskFlags(CLI::App& app, CompareCommand& command) {
  FlagGroup group(app, "What counts");
  InputFlags& inputs = command.inputs;
  group.Value("--mask", "FILE", "True, or 1, where elements count. It is broadcast as in NumPy.",
              ParseText, [&inputs](const std::string& path) { inputs.paths[kMask] = path; });
  group.Value("--mask-shape", "4,128,1", "Reshape the mask first.", ParseShape,
              [&inputs](const Dims& dims) { inputs.mask_shape = dims; });
  group.Value("--ignore-below", "X", "Mask the elements where both sides are at most X.",
              ParseNumber, [&o = command.options](double x) { o.set_ignore_below(x); });
}

void AddDotProductFlags(CLI::App& app, CompareCommand& command) {
  FlagGroup group(app, "For --rule dot-product");
  v1::Options& o = command.options;
  group.Value("--bound", "FILE", "The same operation run on its operands' absolute values.",
              ParseText,
              [&command](const std::string& path) { command.inputs.paths[kBound] = path; });
  group.Value("--ks", "N", "How many products each sum has; a bias counts as one.",
              ParseWhole<int64_t>, [&o](int64_t n) { o.set_ks(n); });
  group.Value("--accumulator", "TYPE", "f32, f16 or bf16. The default is ACTUAL's type.", ParseType,
              [&o](DType type) { o.set_accumulator(ToWire(type)); });
  group.Value("--data-set", "0..5", "Judge as TOSA does for this data set.", ParseWhole<int32_t>,
              [&o](int32_t n) { o.set_data_set(n); });
  group.Value("--edition", "0.90|1.0", "The version of TOSA's test (0.90).", ParseEdition,
              [&o](v1::Edition edition) { o.set_edition(edition); });
}

void AddBaselineFlags(CLI::App& app, CompareCommand& command) {
  FlagGroup group(app, "For --rule baseline");
  v1::Options& o = command.options;
  group.Value("--baseline", "FILE", "A known-good run at ACTUAL's precision. It chooses the rule.",
              ParseText,
              [&command](const std::string& path) { command.inputs.paths[kBaseline] = path; });
  group.Value("--factor", "X", "How many times its error is allowed (2), beside --atol.",
              ParseNumber, [&o](double x) { o.set_factor(x); });
  group.Value("--baseline-metric", "NAME", "The error: maxAbs, relativeL2 or both (the default).",
              ParseMetric, [&o](v1::BaselineMetric metric) { o.set_baseline_metric(metric); });
}

void AddHintFlags(FlagGroup group, const std::string& prefix, FileHints& hints) {
  group.Value(prefix + "dtype", "TYPE", "One of " + TypeNames() + ".", ParseType,
              [&hints](DType type) { hints.type = type; });
  group.Value(prefix + "shape", "2,3", "The shape of raw bytes or of text.", ParseShape,
              [&hints](const Dims& dims) { hints.shape = dims; });
  group.Value(prefix + "skip-lines", "N", "For text: how many lines come before the numbers.",
              ParseWhole<int64_t>, [&hints](int64_t count) { hints.skip_lines = count; });
  group.Switch(prefix + "decimal-comma", "For text: 1,5 is one and a half.",
               [&hints] { hints.decimal_comma = true; });
  group
      .Value(prefix + "empty-cells", "nan|skip", "For text: an empty cell is NaN, or is no cell.",
             ParseText,
             [&hints](const std::string& name) {
               hints.empty_cells = name == "nan" ? EmptyCells::kNan : EmptyCells::kNothing;
             })
      ->check(CLI::IsMember({"nan", "skip"}));
}

absl::StatusOr<int> ParseAxis(std::string_view text) {
  if (int axis = 0; absl::SimpleAtoi(text, &axis)) return axis;
  return Invalid(Quoted(text), " is not an axis such as 0, or -1 for the last");
}

void AddScaleFlags(FlagGroup group, const std::string& prefix, ScaleFlags& flags) {
  const auto text = [&](const char* name, const char* help, std::optional<std::string>& target) {
    group.Value(prefix + name, "X|FILE|*SUFFIX", help, ParseText,
                [&target](const std::string& value) { target = value; });
  };
  text("scale", "A number, a file, or a name in the same file such as '*_scale'.", flags.scale);
  text("zero-point", "What is subtracted before scaling (0).", flags.zero_point);
  text("global-scale", "A second factor for the whole tensor, as in NVFP4 (1).",
       flags.global_scale);
  group.Value(prefix + "axis", "N", "The axis that a vector of scales, or --block, runs along.",
              ParseAxis, [&flags](int axis) { flags.axis = axis; });
  group.Value(prefix + "block", "32|128,128",
              "The elements that share a scale, if the shapes leave it open.", ParseShape,
              [&flags](const Dims& dims) { flags.block = dims; });
  group.Value(prefix + "scale-dtype", "TYPE", "The type of scales that are raw, opaque or u8.",
              ParseType, [&flags](DType type) { flags.scale_type = type; });
  group.Value(prefix + "scale-shape", "2,3", "The shape of scales that are raw or text.",
              ParseShape, [&flags](const Dims& dims) { flags.scale_shape = dims; });
  group.Value(prefix + "unpack", "TYPE", "Read u8 tensors as two f4e2m1, i4 or u4 to a byte.",
              ParseType, [&flags](DType type) { flags.unpack = type; });
}

// The forms for one side are in no group, which keeps them out of the help.
void AddFileFlags(CLI::App& app, InputFlags& flags) {
  constexpr std::string_view kForms = " (each also as --actual-... and --expected-...)";
  AddHintFlags({app, absl::StrCat("For raw bytes and text", kForms)}, "--", flags.shared.hints);
  AddScaleFlags({app, absl::StrCat("For quantized tensors", kForms)}, "--", flags.shared.scales);
  for (const Role side : kSides) {
    AddHintFlags({app, ""}, PrefixOf(side), flags.own[side].hints);
    AddScaleFlags({app, ""}, PrefixOf(side), flags.own[side].scales);
  }
}

void AddPairingFlags(CLI::App& app, InputFlags& flags) {
  FlagGroup group(app, "Pairing");
  PairingOptions& o = flags.pairing;
  group
      .Value("--include", "GLOB", "Compare only these names. May be repeated.", ParseText,
             [&o](const std::string& glob) { o.include.push_back(glob); })
      ->trigger_on_parse();
  group
      .Value("--exclude", "GLOB", "Leave these names out. May be repeated.", ParseText,
             [&o](const std::string& glob) { o.exclude.push_back(glob); })
      ->trigger_on_parse();
  CLI::Option* rename =
      group
          .Value("--rename", "REGEX=TEXT", "Replace that in ACTUAL's names. May be repeated.",
                 ParseRename, [&o](const Rename& each) { o.renames.push_back(each); })
          ->trigger_on_parse();
  CLI::Option* map =
      group.Value("--name-map", "FILE", "Lines with a name of ACTUAL's, then EXPECTED's for it.",
                  ParseText, [&flags](const std::string& path) { flags.name_map = path; });
  group
      .Switch("--by-position", "Pair the tensors in their order, whatever their names.",
              [&o] { o.by_position = true; })
      ->excludes(rename, map);
  group.Switch("--allow-missing", "Leave out, with a note, what only one side has.",
               [&o] { o.allow_missing = true; });
  group.Value("--permute", "0,3,1,2|NHWC:NCHW",
              "Transpose ACTUAL's tensors that have as many axes.", ParsePermutation,
              [&o](const Dims& order) { o.permutation = order; });
  group.Switch("--reshape", "Accept other shapes that have as many elements.",
               [&o] { o.reshape = true; });
}

void AddPlaceFlags(CLI::App& app, CompareCommand& command) {
  FlagGroup group(app, "Where it runs");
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

void AddOutputFlags(FlagGroup group, OutputFlags& flags) {
  std::vector<std::string> names;
  for (const ReportFormat& format : ReportFormats()) names.emplace_back(format.name);
  group
      .Value("--format", absl::StrJoin(names, "|"),
             "The form of the report that is printed (text).", ParseText,
             [&flags](const std::string& name) {
               flags.format = &*std::ranges::find(ReportFormats(), name, &ReportFormat::name);
             })
      ->check(CLI::IsMember(names));
  for (const ReportFormat& format : ReportFormats().subspan(1)) {
    group.Value(absl::StrCat("--", format.name), "FILE",
                absl::StrCat("Also save the report as ", format.name, "."), ParseText,
                [&](const std::string& path) { flags.files.emplace_back(path, &format); });
  }
}

// Those that compare and fuzz share, after the rules'.
void AddCommonFlags(CLI::App& app, CompareCommand& command) {
  AddMaskFlags(app, command);
  AddPairingFlags(app, command.inputs);
  AddFileFlags(app, command.inputs);
  AddPlaceFlags(app, command);
  FlagGroup output(app, "Output");
  output.Switch("--explain", "Read what fails again, and say where, by how much and why.",
                [&o = command.options] { o.set_explain(true); });
  output.Value("--list-mismatches", "N|all", "How many to list for each tensor (10).", ParseListing,
               [&o = command.options](std::optional<int64_t> count) {
                 count ? o.set_list_mismatches(*count) : o.set_list_all_mismatches(true);
               });
  AddOutputFlags(output, command.output);
}

constexpr std::string_view kRecipes = R"(Recipes:
  normal[:MEAN,DEVIATION]   The default. 0,1 for floats; integers fill their range and are clamped.
  uniform[:LOWEST,HIGHEST]  0,1 for floats, and the whole range for integers.
  bools                     0 or 1 at random.
  count                     0, 1, 2 and so on, starting again where the type can count no further.
  special                   Zeros, ones, extremes, subnormals, infinities and NaN.)";

void AddInputFlags(FlagGroup& group, GenerateCommand& command, const std::string& seed_help) {
  group
      .Value("--input", "NAME=TYPE:SHAPE[:RECIPE]", "Such as x=f32:2,3. May be repeated.",
             ParseInputSpec,
             [&command](const InputSpec& input) { command.inputs.push_back(input); })
      ->trigger_on_parse()
      ->required();
  group.Value("--seed", "N", seed_help, ParseWhole<uint64_t>,
              [&command](uint64_t seed) { command.seed = seed; });
}

void AddPath(CLI::App& app, const std::string& name, auto& path, const std::string& help) {
  app.add_option(name, path, help)->required()->option_text(" ");
}

}  // namespace

void AddCompareFlags(CLI::App& app, CompareCommand& command) {
  AddPath(app, "ACTUAL", command.inputs.paths[kActual],
          "The output under test: a folder, .npy, .npz, .safetensors or its index, .pt, ONNX .pb, "
          ".txt, .csv or raw bytes.");
  AddPath(app, "EXPECTED", command.inputs.paths[kExpected],
          "The reference. Tensors pair up by name.");
  AddRuleFlags(app, command);
  AddBaselineFlags(app, command);
  AddDotProductFlags(app, command);
  AddCommonFlags(app, command);
  app.footer(std::string(kExamples));
}

void AddGenerateFlags(CLI::App& app, GenerateCommand& command) {
  AddPath(app, "OUT", command.path,
          "A .safetensors file, a .npy or .bin for one input, or else a folder.");
  FlagGroup group(app, "Inputs");
  AddInputFlags(group, command, "The same seed gives the same bytes on every machine (0).");
  group.Switch("--raw", "Fill the folder with raw NAME.bin, not NAME.npy.",
               [&command] { command.is_raw = true; });
  app.footer(absl::StrCat(kRecipes,
                          "\n\nExample:\n  tensorcmp generate inputs/ --seed 7 --input x=f32:8,128 "
                          "--input ids=i64:8:uniform:0,999"));
}

void AddFuzzFlags(CLI::App& app, FuzzCommand& command) {
  AddPath(app, "ACTUAL", command.commands[kActual],
          "The command under test, in quotes. It reads the folder {in} and writes into the folder "
          "{out}. If it names neither, it gets both as its last arguments. No shell runs it.");
  AddPath(app, "EXPECTED", command.commands[kExpected], "The reference command.");
  FlagGroup group(app, "Inputs and runs");
  AddInputFlags(group, command.generate, "The first seed (0). A command gets its own as {seed}.");
  group.Value("--seeds", "N", "How many seeds to try (10).", ParseWhole<uint64_t>,
              [&command](uint64_t count) { command.seeds = count; });
  group
      .Value("--input-format", "npy|raw|safetensors",
             "NAME.npy (the default), NAME.bin or inputs.safetensors.", ParseText,
             [&command](const std::string& name) { command.input_format = name; })
      ->check(CLI::IsMember({"npy", "raw", "safetensors"}));
  group.Value(
      "--command-timeout", "TIME", "How long one run of a command may take (1m).",
      [](std::string_view text) { return ParseDuration(text, Duration(1)); },
      [&command](Duration limit) { command.timeout = limit; });
  group.Value("--keep", "DIR", "Where a failing seed's files stay (tensorcmp-fuzz).", ParseText,
              [&command](const std::string& path) { command.keep = path; });
  group.Switch("--keep-all", "Keep those of every seed.", [&command] { command.keep_all = true; });
  AddRuleFlags(app, command.compare);
  AddCommonFlags(app, command.compare);
  app.footer(absl::StrCat(kRecipes, R"(

Example:
  tensorcmp fuzz './kernel {in}/x.npy {out}/y.npy' 'python ref.py {in} {out}' --input x=f32:8,128

Exit status: 0 if every seed passed, 1 if one failed, 2 if a command crashed, hung or wrote nothing.)"));
}

void AddInspectFlags(CLI::App& app, InspectCommand& command) {
  AddPath(app, "FILE", command.path, "A file or folder that compare reads.");
  AddHintFlags({app, "For raw bytes and text"}, "--", command.hints);
  FlagGroup(app, "Output")
      .Value("--format", "text|json", "The form of the list (text).", ParseText,
             [&command](const std::string& name) { command.json = name == "json"; })
      ->check(CLI::IsMember({"text", "json"}));
  app.footer(
      "Example:\n  tensorcmp inspect model.pt\n\nExit status: 0, or 2 if a tensor cannot be read.");
}

void AddShowFlags(CLI::App& app, ShowCommand& command) {
  AddPath(app, "REPORT", command.path,
          "What compare saved with --json, or printed with --format json.");
  AddOutputFlags({app, "Output"}, command.output);
  app.footer(
      "Example:\n  tensorcmp show report.json --junit results.xml\n\n"
      "Exit status: that of the comparison, or 2 if the report cannot be read.");
}

}  // namespace tensorcmp
