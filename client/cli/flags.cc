#include "absl/strings/str_split.h"
#include "base/flag_group.h"
#include "base/text.h"
#include "client/cli/commands.h"
#include "client/formats/policy_file.h"
#include "client/lib/names.h"
#include "client/lib/rearrange.h"
#include "core/options/option_table.h"
#include "core/tensor/roles.h"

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

// Adds the flags in `first`, which name files, and then those of one group of options.
void AddOptionFlags(CLI::App& app, const std::string& heading, OptionGroup group,
                    CompareCommand& command, const std::vector<Flag>& first = {}) {
  AddFlags(app, heading, first);
  AddFlags(app, heading, OptionFlags(group, command.options));
}

void AddRuleFlags(CLI::App& app, CompareCommand& command) {
  const auto read_policy = [&command](std::string_view text) {
    TENSORCMP_RETURN_IF_ERROR(Assign(command.policy_path, ParseText)(text));
    command.policy = ReadPolicy(*command.policy_path);
    if (command.policy->ok()) command.inputs.pairing.assemblies = (*command.policy)->assemblies;
    return absl::OkStatus();
  };
  AddOptionFlags(app, "What matches", OptionGroup::kRule, command,
                 {{"policy", "FILE", "TOML with these flags for all tensors, and by their names.",
                   read_policy}});
}

std::vector<Flag> HintFlags(const std::string& prefix, FileHints& hints) {
  return {
      {prefix + "dtype", "TYPE", "One of " + TypeNames() + ".", Assign(hints.type, ParseType)},
      {prefix + "shape", "2,3", "The shape of raw bytes or of text.",
       Assign(hints.shape, ParseShape)},
      {prefix + "skip-lines", "N", "For text: how many lines come before the numbers.",
       Assign(hints.skip_lines, ParseInteger<int64_t>)},
      SwitchFlag(prefix + "decimal-comma", "For text: 1,5 is one and a half.", hints.decimal_comma),
      ChoiceFlag(prefix + "empty-cells", {"nan", "skip"},
                 "For text: an empty cell is NaN, or is no cell.",
                 [&hints](size_t i) {
                   hints.empty_cells = i == 0 ? EmptyCells::kNan : EmptyCells::kNothing;
                 }),
  };
}

absl::StatusOr<int> ParseAxis(std::string_view text) {
  if (int axis = 0; absl::SimpleAtoi(text, &axis)) return axis;
  return Invalid(Quoted(text), " is not an axis such as 0, or -1 for the last");
}

std::vector<Flag> QuantizationFlags(const std::string& prefix, ScaleFlags& flags) {
  const std::string form = "X|FILE|*SUFFIX";
  return {
      {prefix + "scale", form, "A number, a file, or a name in the same file such as '*_scale'.",
       Assign(flags.scale, ParseText)},
      {prefix + "zero-point", form, "What is subtracted before scaling (0).",
       Assign(flags.zero_point, ParseText)},
      {prefix + "global-scale", form, "A second factor for the whole tensor, as in NVFP4 (1).",
       Assign(flags.global_scale, ParseText)},
      {prefix + "axis", "N", "The axis that a vector of scales, or --block, runs along.",
       Assign(flags.axis, ParseAxis)},
      {prefix + "block", "32|128,128",
       "The elements that share a scale, if the shapes leave it open.",
       Assign(flags.block, ParseShape)},
      {prefix + "scale-dtype", "TYPE", "The type of scales that are raw, opaque or u8.",
       Assign(flags.scale_type, ParseType)},
      {prefix + "scale-shape", "2,3", "The shape of scales that are raw or text.",
       Assign(flags.scale_shape, ParseShape)},
      {prefix + "unpack", "TYPE", "Read u8 tensors as two f4e2m1, i4 or u4 to a byte.",
       Assign(flags.unpack, ParseType)},
  };
}

void AddFileFlags(CLI::App& app, InputFlags& flags) {
  const std::string forms = " (each also as --actual-... and --expected-...)";
  AddFlags(app, "For raw bytes and text" + forms, HintFlags("", flags.shared.hints));
  AddFlags(app, "For quantized tensors" + forms, QuantizationFlags("", flags.shared.scales));
  for (const Role side : kSides) {
    const std::string prefix = absl::StrCat(kRoleNames[side], "-");
    AddFlags(app, "", HintFlags(prefix, flags.own[side].hints));
    AddFlags(app, "", QuantizationFlags(prefix, flags.own[side].scales));
  }
}

void AddPairingFlags(CLI::App& app, InputFlags& flags) {
  PairingOptions& o = flags.pairing;
  AddFlags(
      app, "Pairing",
      {
          {"include", "GLOB", "Compare only these names. May be repeated.",
           Append(o.include, ParseText), Flag::kRepeated},
          {"exclude", "GLOB", "Leave these names out. May be repeated.",
           Append(o.exclude, ParseText), Flag::kRepeated},
          {"rename", "REGEX=TEXT", "Replace that in ACTUAL's names. May be repeated.",
           Append(o.renames, ParseRename), Flag::kRepeated},
          {"name-map", "FILE", "Lines with a name of ACTUAL's, then EXPECTED's for it.",
           Assign(flags.name_map, ParseText)},
          SwitchFlag("by-position", "Pair the tensors in their order, whatever their names.",
                     o.by_position),
          SwitchFlag("allow-missing", "Leave out, with a note, what only one side has.",
                     o.allow_missing),
          {"permute", "0,3,1,2|NHWC:NCHW", "Transpose ACTUAL's tensors that have as many axes.",
           Assign(o.permutation, ParsePermutation)},
          SwitchFlag("reshape", "Accept other shapes that have as many elements.", o.reshape),
      });
  app.get_option("--by-position")->excludes("--rename", "--name-map");
}

void AddBackendFlags(CLI::App& app, CompareCommand& command) {
  const std::vector<std::string> backends = {"auto", "cuda", "cpu"};
  AddFlags(app, "Where it runs",
           {
               ChoiceFlag("backend", backends, "In this process. For files, auto is the CPU.",
                          [&command, backends](size_t i) { command.backend = backends[i]; }),
               {"threads", "N", "In this process. The default, 0, is one for each core.",
                Assign(command.threads, ParseInteger<int>)},
               SwitchFlag("file-ranges",
                          "On a server that reads the files itself; it needs --allow-dir.",
                          command.file_ranges),
           });
  command.server.AddTo(app, "this process");
}

std::vector<Flag> ReportFlags(OutputFlags& output) {
  std::vector<std::string> names;
  for (const ReportFormat& format : ReportFormats()) names.emplace_back(format.name);
  std::vector<Flag> flags = {
      ChoiceFlag("format", names, "The form of the report that is printed (text).",
                 [&output](size_t i) { output.format = &ReportFormats()[i]; })};
  for (const ReportFormat& format : ReportFormats().subspan(1)) {
    const auto store = [&](std::string_view text) {
      return Assign(output.files.emplace_back("", &format).path, ParseText)(text);
    };
    flags.push_back({std::string(format.name), "FILE",
                     absl::StrCat("Also save the report as ", format.name, "."), store});
  }
  return flags;
}

absl::StatusOr<const Figure*> ParseSortFigure(std::string_view text) {
  const absl::StatusOr<const Figure*> figure = ParseFigure(text);
  if (!figure.ok()) return Invalid("it names ", figure.status().message());
  return (*figure)->is_total ? Invalid(Quoted(text), " is no figure of one tensor") : figure;
}

std::vector<Flag> SelectionFlags(Selection& selection) {
  return {
      SwitchFlag("failures-only", "Show only the tensors that did not pass.",
                 selection.failures_only),
      {"sort", "FIGURE", "Show the worst by this figure first, as in maxAbs or cosine.",
       Assign(selection.sort, ParseSortFigure)},
      {"top", "N", "Show only the worst N: by --sort, or else the nearest to their limits.",
       Assign(selection.top, ParseInteger<int64_t, 1>)},
  };
}

std::vector<Flag> FarmFlags(CompareCommand& command) {
  const auto add_label = [&command](std::string_view text) {
    const size_t sign = text.find('=');
    if (sign == text.npos) return Invalid(Quoted(text), " is not KEY=VALUE");
    return AddLabel(text.substr(0, sign), text.substr(sign + 1), command.run);
  };
  return {
      {"shard", "K/N", "Compare one of N shares of the tensors, from 0/N on, for merge to join.",
       Assign(command.shard, ParseShard)},
      {"label", "KEY=VALUE", "Record this in the report. May be repeated.", add_label,
       Flag::kRepeated},
  };
}

// Adds the flags that compare and fuzz share, which follow those of the rules.
void AddCommonFlags(CLI::App& app, CompareCommand& command) {
  InputFlags& inputs = command.inputs;
  AddOptionFlags(
      app, "What counts", OptionGroup::kMask, command,
      {
          {"mask", "FILE", "True, or 1, where elements count. It is broadcast as in NumPy.",
           Assign(inputs.paths[kMask], ParseText)},
          {"mask-shape", "4,128,1", "Reshape the mask first.",
           Assign(inputs.mask_shape, ParseShape)},
      });
  AddPairingFlags(app, inputs);
  AddFileFlags(app, inputs);
  AddBackendFlags(app, command);
  AddOptionFlags(app, "Output", OptionGroup::kOutput, command);
  AddFlags(app, "Output", ReportFlags(command.output));
}

constexpr std::string_view kRecipes = R"(Recipes:
  normal[:MEAN,DEVIATION]   The default. 0,1 for floats; integers fill their range and are clamped.
  uniform[:LOWEST,HIGHEST]  0,1 for floats, and the whole range for integers.
  bools                     0 or 1 at random.
  count                     0, 1, 2 and so on, starting again where the type can count no further.
  special                   Zeros, ones, extremes, subnormals, infinities and NaN.)";

void AddInputFlags(CLI::App& app, const std::string& heading, GenerateCommand& command,
                   const std::string& seed_help) {
  AddFlags(app, heading,
           {
               {"input", "NAME=TYPE:SHAPE[:RECIPE]", "Such as x=f32:2,3. May be repeated.",
                Append(command.inputs, ParseInputSpec), Flag::kRepeated},
               {"seed", "N", seed_help, Assign(command.seed, ParseInteger<uint64_t>)},
           });
  app.get_option("--input")->required();
}

void AddPath(CLI::App& app, const std::string& name, auto& path, const std::string& help) {
  app.add_option(name, path, help)->required()->option_text(" ");
}

}  // namespace

void AddCompareFlags(CLI::App& app, CompareCommand& command) {
  AddPath(
      app, "ACTUAL", command.inputs.paths[kActual],
      "The output under test: a folder, .npy, .npz, .safetensors or its index, .pt, .gguf, .h5, "
      ".onnx, .pb, .txt, .csv or raw bytes.");
  AddPath(app, "EXPECTED", command.inputs.paths[kExpected],
          "The reference, or its manifest. Tensors pair up by name.");
  AddRuleFlags(app, command);
  AddOptionFlags(
      app, "With a baseline", OptionGroup::kBaseline, command,
      {{"baseline", "FILE", "A known-good run at ACTUAL's precision. It implies the rule auto.",
        Assign(command.inputs.paths[kBaseline], ParseText)}});
  AddOptionFlags(app, "For --rule dot-product and --rule tosa", OptionGroup::kDotProduct, command,
                 {{"bound", "FILE", "For dot-product: the same operation run on absolute values.",
                   Assign(command.inputs.paths[kBound], ParseText)}});
  AddCommonFlags(app, command);
  AddFlags(app, "Output", SelectionFlags(command.output.selection));
  AddFlags(app, "In a farm", FarmFlags(command));
  app.footer(std::string(kExamples));
}

absl::Status ParseCompareFlags(std::vector<std::string> arguments, CompareCommand& command) {
  CLI::App app;
  AddCompareFlags(app, command);
  std::ranges::reverse(arguments);  // CLI11 takes them from the end.
  try {
    app.parse(arguments);
  } catch (const CLI::ParseError& error) {
    return Invalid(error.what());
  }
  return absl::OkStatus();
}

void AddTosaVerifyFlags(CLI::App& app, TosaVerifyCommand& command) {
  TosaFiles& files = command.files;
  const auto paths = [&files](Role role) {
    return [&files, role](std::string_view text) {
      files.results[role] = absl::StrSplit(text, ',');
      return ParseText(text).status();
    };
  };
  const std::string form = "FILE[,SCALES]";
  AddFlags(
      app, "The test",
      {
          {"test_desc", "FILE", "The test's desc.json.", Assign(files.description, ParseText)},
          {"imp_result_file", form, "The result under test.", paths(kActual)},
          {"ref_result_file", form, "The reference model's precise result.", paths(kExpected)},
          {"bnd_result_file", "FILE", "Its bounds, for the modes that have them.", paths(kBound)},
          {"ofm_name", "NAME", "The output to check, if the test has several.",
           Assign(files.output_name, ParseText)},
      });
  for (const char* name : {"--test_desc", "--imp_result_file", "--ref_result_file"}) {
    app.get_option(name)->required();
  }
  AddBackendFlags(app, command.compare);
  AddOptionFlags(app, "Output", OptionGroup::kOutput, command.compare);
  AddFlags(app, "Output", ReportFlags(command.compare.output));
  app.footer(
      "Example:\n  tensorcmp tosa-verify --test_desc desc.json --imp_result_file out.npy "
      "--ref_result_file ref.npy\n\n"
      "Exit status, as Arm's tosa_verify has it: 0 if compliant, 1 for an error, 2 if not "
      "compliant.");
}

void AddGenerateFlags(CLI::App& app, GenerateCommand& command) {
  AddPath(app, "OUT", command.path,
          "A .safetensors file, a .npy or .bin for one input, or else a folder.");
  AddInputFlags(app, "Inputs", command, "The same seed gives the same bytes on every machine (0).");
  AddFlags(app, "Inputs",
           {SwitchFlag("raw", "Fill the folder with raw NAME.bin, not NAME.npy.", command.is_raw)});
  app.footer(absl::StrCat(kRecipes,
                          "\n\nExample:\n  tensorcmp generate inputs/ --seed 7 --input x=f32:8,128 "
                          "--input ids=i64:8:uniform:0,999"));
}

void AddFuzzFlags(CLI::App& app, FuzzCommand& command) {
  AddPath(app, "ACTUAL", command.commands[kActual],
          "The command under test, in quotes. It reads the folder {in} and writes into the folder "
          "{out}. If it names neither, it gets both as its last arguments. No shell runs it.");
  AddPath(app, "EXPECTED", command.commands[kExpected], "The reference command.");
  const std::string heading = "Inputs and runs";
  AddInputFlags(app, heading, command.generate,
                "The first seed (0). A command gets its own as {seed}.");
  const std::vector<std::string> formats = {"npy", "raw", "safetensors"};
  AddFlags(app, heading,
           {
               {"seeds", "N", "How many seeds to try (10).",
                Assign(command.seeds, ParseInteger<uint64_t>)},
               ChoiceFlag("input-format", formats,
                          "NAME.npy (the default), NAME.bin or inputs.safetensors.",
                          [&command, formats](size_t i) { command.input_format = formats[i]; }),
               {"command-timeout", "TIME", "How long one run of a command may take (1m).",
                Assign(command.timeout, ParseTime<1>)},
               {"keep", "DIR", "Where a failing seed's files stay (tensorcmp-fuzz).",
                Assign(command.keep, ParseText)},
               SwitchFlag("keep-all", "Keep those of every seed.", command.keep_all),
           });
  AddRuleFlags(app, command.compare);
  AddCommonFlags(app, command.compare);
  app.footer(absl::StrCat(kRecipes, R"(

Example:
  tensorcmp fuzz './kernel {in}/x.npy {out}/y.npy' 'python ref.py {in} {out}' --input x=f32:8,128

Exit status: 0 if every seed passed, 1 if one failed, 2 if a command crashed, hung or wrote nothing.)"));
}

void AddInspectFlags(CLI::App& app, InspectCommand& command) {
  AddPath(app, "FILE", command.path, "A file or folder that compare reads.");
  AddFlags(app, "For raw bytes and text", HintFlags("", command.hints));
  AddFlags(app, "Output",
           {ChoiceFlag("format", {"text", "json"}, "The form of the list (text).",
                       [&command](size_t i) { command.json = i == 1; })});
  app.footer(
      "Example:\n  tensorcmp inspect model.pt\n\nExit status: 0, or 2 if a tensor cannot be read.");
}

void AddShowFlags(CLI::App& app, ShowCommand& command) {
  AddPath(app, "REPORT", command.path,
          "What compare saved with --json, or printed with --format json.");
  AddFlags(app, "Output", ReportFlags(command.output));
  AddFlags(app, "Output", SelectionFlags(command.output.selection));
  app.footer(
      "Example:\n  tensorcmp show report.json --junit results.xml\n\n"
      "Exit status: that of the comparison, or 2 if the report cannot be read.");
}

void AddMergeFlags(CLI::App& app, MergeCommand& command) {
  AddPath(app, "REPORT", command.paths, "JSON reports, or folders of them.");
  MergeOptions& o = command.options;
  AddFlags(app, "What is expected",
           {
               {"job", "NAME",
                "A job that must be there, by its label job or its file. May be repeated.",
                Append(o.jobs, ParseText), Flag::kRepeated},
               {"jobs", "FILE", "A list of such names.", Assign(command.job_list, ParseText)},
               {"require", "GATE", "A further gate on the merged total. May be repeated.",
                Append(o.require, ParseText), Flag::kRepeated},
               SwitchFlag("allow-copies", "Take shards that read their own copies of the files.",
                          o.allow_copies),
           });
  AddFlags(app, "Output", ReportFlags(command.output));
  AddFlags(app, "Output", SelectionFlags(command.output.selection));
  app.footer(
      "Examples:\n  tensorcmp merge shards/ --json night.json\n"
      "  tensorcmp merge bert.json resnet.json --job bert --job resnet\n\n"
      "Exit status: that of a single run, or 2 for a missing, repeated or foreign report.");
}

void AddDiffFlags(CLI::App& app, DiffCommand& command) {
  AddPath(app, "OLD", command.old_path, "The earlier JSON report.");
  AddPath(app, "NEW", command.new_path, "The later one.");
  std::vector<std::string> names;
  for (const DiffFormat& format : DiffFormats()) names.emplace_back(format.name);
  AddFlags(
      app, "Output",
      {
          ChoiceFlag("format", names, "The form of the list (text).",
                     [&command](size_t i) { command.format = &DiffFormats()[i]; }),
          {"drift", "X",
           "List a share of a limit that grew by this part of itself, or of the room left (0.1).",
           Assign(command.drift, ParseNumber)},
      });
  app.footer(
      "Example:\n  tensorcmp diff yesterday.json today.json --format markdown\n\n"
      "Exit status: 1 if a tensor newly fails, newly errs or has vanished, and otherwise 0.");
}

void AddApproveFlags(CLI::App& app, ApproveCommand& command) {
  AddPath(app, "REPORT", command.path, "What compare or merge saved with --json.");
  AddFlags(app, "What changes",
           {
               {"only", "GLOB", "Approve these tensors, and not all that failed. May be repeated.",
                Append(command.only, ParseText), Flag::kRepeated},
               SwitchFlag("allow-nan", "Take NaNs and infinities that the reference lacks.",
                          command.allow_nan),
               SwitchFlag("yes", "Do not ask.", command.yes),
           });
  app.footer(
      "Example:\n  tensorcmp approve today.json --only 'layers.3.*'\n\n"
      "Exit status: 0, or 2 if it refused or was not confirmed.");
}

void AddManifestFlags(CLI::App& app, ManifestCommand& command) {
  AddPath(app, "FILE", command.paths, "The reference's files or folders.");
  AddFlags(app, "For raw bytes and text", HintFlags("", command.hints));
  AddFlags(app, "Output",
           {{"output", "NAME.manifest.json",
             "Save it there. Its paths are relative to that folder, or else to this one.",
             Assign(command.output, ParseText)}});
  app.footer("Example:\n  tensorcmp manifest reference/ --output reference.manifest.json");
}

}  // namespace tensorcmp
