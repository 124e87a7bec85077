#include <filesystem>
#include <set>

#include "absl/strings/str_join.h"
#include "base/text.h"
#include "client/cli/commands.h"
#include "client/cli/progress.h"
#include "client/lib/job.h"
#include "core/options/options.h"
#include "core/options/rules.h"
#include "core/tensor/roles.h"

namespace tensorcmp {
namespace {

// Returns the command's options, with those that its other flags imply.
v1::Options OptionsOf(const CompareCommand& command) {
  v1::Options options = command.options;
  if (command.output.wants_diagnoses()) options.set_explain(true);
  if (command.inputs.paths[kBaseline] && !command.policy &&
      options.rule() == v1::RULE_UNSPECIFIED) {
    options.set_rule(RuleForBaseline(options));
  }
  return options;
}

std::string RulesTaking(Role third) {
  std::set<std::string_view> names;
  for (const RuleInfo& rule : Rules()) {
    if (rule.third == third) names.insert(rule.name);
  }
  return absl::StrJoin(names, " or ");
}

absl::StatusOr<std::unique_ptr<Client>> MakeClient(const CompareCommand& command) {
  const std::optional<std::string> address = command.server.Address();
  if (address && !command.backend && !command.threads) {
    TENSORCMP_ASSIGN_OR_RETURN(RemoteOptions options, command.server.Options());
    options.file_ranges = command.file_ranges;
    return MakeRemoteClient(*address, options);
  }
  const std::string remote_flag =
      command.file_ranges ? "--file-ranges" : command.server.first_given();
  if (!remote_flag.empty()) {
    return Invalid(remote_flag,
                   address ? " excludes --backend and --threads" : " requires --server");
  }
  const int threads = command.threads.value_or(0);
  // Files are in host memory, where the CPU is done before a GPU would have started.
  if (command.backend != "cuda") return MakeLocalClient(MakeCpuBackend(threads));
  TENSORCMP_ASSIGN_OR_RETURN(std::unique_ptr<Backend> backend, MakeCudaBackend(threads));
  return MakeLocalClient(std::move(backend));
}

void NoteUnusedMasks(Pairing& pairing) {
  const auto has_mask = [](const TensorPair& pair) { return pair.mask.has_value(); };
  const auto masked = std::ranges::find_if(pairing.left_out, has_mask);
  if (masked == pairing.left_out.end() || std::ranges::any_of(pairing.pairs, has_mask)) return;
  pairing.notes.push_back("the masks only serve tensors that are left out, such as " +
                          Quoted(masked->name));
}

}  // namespace

absl::Status ComparePairs(const CompareCommand& command, Pairing pairing, RecordedRun& run,
                          Results& results) {
  v1::Options options = OptionsOf(command);
  if (command.policy) {
    const bool has_baseline = command.inputs.paths[kBaseline].has_value();
    TENSORCMP_ASSIGN_OR_RETURN(options,
                               ApplyPolicy(**command.policy, options, has_baseline, pairing));
  }
  NoteUnusedMasks(pairing);
  TENSORCMP_ASSIGN_OR_RETURN(const std::unique_ptr<Client> client, MakeClient(command));
  ProgressBar bar;
  const absl::Status status =
      run.Compare(*client, pairing, options, command.shard, results,
                  [&](int64_t done, int64_t total) { bar.Show(done, total); });
  bar.Erase();
  return status;
}

RecordedRun StartRun(const CompareCommand& command) {
  v1::Run run = command.run;
  std::error_code ignored;
  run.set_directory(AsUtf8(std::filesystem::current_path(ignored)));
  if (command.policy && command.policy->ok()) NotePolicy(**command.policy, run);
  return RecordedRun(std::move(run));
}

std::vector<std::string> CompareCommand::NamedPaths() const {
  std::vector<std::string> paths = inputs.NamedPaths();
  if (policy_path) paths.push_back(*policy_path);
  if (policy && policy->ok()) std::ranges::copy((*policy)->MaskPaths(), std::back_inserter(paths));
  return paths;
}

absl::Status CheckFlags(const CompareCommand& command) {
  if (command.policy) return command.policy->status();  // The policy completes the flags.
  const v1::Options options = OptionsOf(command);
  if (options.rule() == v1::RULE_UNSPECIFIED &&
      (options.has_factor() || options.baseline_metric() != v1::BASELINE_METRIC_UNSPECIFIED)) {
    return Invalid("--factor and --baseline-metric need --baseline FILE");
  }
  TENSORCMP_RETURN_IF_ERROR(CheckOptions(options).status());
  const RuleInfo& rule = RuleOf(options);
  for (const Role role : {kBound, kBaseline}) {
    const bool is_given = command.inputs.paths[role].has_value();
    if (is_given && rule.third != role) {
      return Invalid("--", kRoleNames[role], " is only for --rule ", RulesTaking(role));
    }
    if (!is_given && rule.third == role && rule.needs_third) {
      return Invalid("--rule ", rule.name, " needs --", kRoleNames[role], " FILE");
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Report> CompareFiles(const CompareCommand& command) {
  TENSORCMP_ASSIGN_OR_RETURN(Pairing pairing, OpenPairs(command.inputs, [](auto&&...) {}));
  Results results(Results::Storage::kInMemory);
  RecordedRun run;
  TENSORCMP_RETURN_IF_ERROR(ComparePairs(command, std::move(pairing), run, results));
  return std::move(results.mutable_head());
}

absl::StatusOr<ExitStatus> RunCompare(const CompareCommand& command) {
  std::vector<std::string> inputs = command.NamedPaths();
  const absl::Status flags = CheckFlags(command);
  RecordedRun run = StartRun(command);
  absl::StatusOr<Pairing> pairing = OpenPairs(
      command.inputs, [&](std::string_view role, const std::string& path, bool is_in_plan) {
        if (IsReportFile(path, command.output.files)) inputs.push_back(path);
        run.AddFile(role, path, is_in_plan);
      });
  if (command.policy && command.policy->ok()) {
    for (const std::string& path : (*command.policy)->MaskPaths())
      run.AddFile("other", path, false);
  }
  TENSORCMP_RETURN_IF_ERROR(ClaimReportFiles(command.output.files, inputs));
  TENSORCMP_RETURN_IF_ERROR(flags);
  TENSORCMP_RETURN_IF_ERROR(pairing.status());
  Results results(Results::Storage::kOnDisk);
  TENSORCMP_RETURN_IF_ERROR(ComparePairs(command, *std::move(pairing), run, results));
  return OutputReport(results, command.output);
}

}  // namespace tensorcmp
