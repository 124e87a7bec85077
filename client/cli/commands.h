// These run the commands once their flags are parsed. An error from any means kCouldNotCompare.
#pragma once

#include <optional>
#include <string>

#include "base/duration.h"
#include "client/cli/inputs.h"
#include "client/cli/output.h"
#include "client/cli/server_flags.h"
#include "client/formats/tosa_test.h"
#include "client/lib/client.h"
#include "client/lib/generate.h"
#include "client/lib/policy.h"
#include "client/lib/recorded_run.h"
#include "client/report/diff.h"
#include "client/report/merge.h"

namespace tensorcmp {

struct CompareCommand {
  InputFlags inputs;
  v1::Options options;
  std::optional<std::string> policy_path;
  std::optional<absl::StatusOr<Policy>> policy;  // It was read from `policy_path`.
  ServerFlags server;
  bool file_ranges = false;
  // Either of these keeps the work in this process, whatever TENSORCMP_SERVER says.
  std::optional<std::string> backend;
  std::optional<int> threads;
  std::optional<ShardChoice> shard;
  v1::Run run;  // It has the labels and the arguments.
  OutputFlags output;

  // Returns every argument that may be the path of an input file.
  std::vector<std::string> NamedPaths() const;
};
// Reports the errors that can be found without opening the tensors.
absl::Status CheckFlags(const CompareCommand& command);
// The caller must have called CheckFlags.
absl::StatusOr<Report> CompareFiles(const CompareCommand& command);
absl::StatusOr<ExitStatus> RunCompare(const CompareCommand& command);
// These two are its steps that do not depend on how the files are paired.
RecordedRun StartRun(const CompareCommand& command);
absl::Status ComparePairs(const CompareCommand& command, Pairing pairing, RecordedRun& run,
                          Results& results);

struct TosaVerifyCommand {
  TosaFiles files;
  CompareCommand compare;  // It says where to run and what to print, and names no inputs.
};
absl::StatusOr<ExitStatus> RunTosaVerify(const TosaVerifyCommand& command);

struct GenerateCommand {
  std::string path;
  std::vector<InputSpec> inputs;
  uint64_t seed = 0;
  bool is_raw = false;
};
absl::StatusOr<ExitStatus> RunGenerate(const GenerateCommand& command);

struct FuzzCommand {
  std::array<std::string, 2> commands;  // These are actual's and expected's.
  GenerateCommand generate;             // Its seed is the first.
  std::string input_format = "npy";
  uint64_t seeds = 10;
  std::string keep = "tensorcmp-fuzz";
  bool keep_all = false;
  Duration timeout = std::chrono::minutes(1);
  CompareCommand compare;  // Its actual and expected paths are set for each seed.
  std::vector<std::string> command_line;
};
absl::StatusOr<ExitStatus> RunFuzz(const FuzzCommand& command);

struct InspectCommand {
  std::string path;
  FileHints hints;
  bool json = false;
};
absl::StatusOr<ExitStatus> RunInspect(const InspectCommand& command);

struct ShowCommand {
  std::string path;
  OutputFlags output;
};
absl::StatusOr<ExitStatus> RunShow(const ShowCommand& command);

struct MergeCommand {
  std::vector<std::string> paths;
  MergeOptions options;
  std::optional<std::string> job_list;
  OutputFlags output;
};
absl::StatusOr<ExitStatus> RunMerge(const MergeCommand& command);

struct DiffCommand {
  std::string old_path, new_path;
  double drift = kDefaultDrift;
  const DiffFormat* format = DiffFormats().data();
};
absl::StatusOr<ExitStatus> RunDiff(const DiffCommand& command);

struct ApproveCommand {
  std::string path;
  std::vector<std::string> only;
  bool yes = false, allow_nan = false;
};
absl::StatusOr<ExitStatus> RunApprove(const ApproveCommand& command);

struct ManifestCommand {
  std::vector<std::string> paths;
  FileHints hints;
  std::optional<std::string> output;
};
absl::StatusOr<ExitStatus> RunManifest(const ManifestCommand& command);

// Prints a line for each route. With no `folders`, file ranges are tried in those that the server
// allows. An error means that the server did not answer.
absl::StatusOr<ExitStatus> RunDoctor(const std::string& address, const RemoteOptions& options,
                                     std::vector<std::string> folders);

// Parsing then fills `command`, and throws CLI::ParseError on a bad flag.
void AddCompareFlags(CLI::App& app, CompareCommand& command);
void AddTosaVerifyFlags(CLI::App& app, TosaVerifyCommand& command);
void AddGenerateFlags(CLI::App& app, GenerateCommand& command);
void AddFuzzFlags(CLI::App& app, FuzzCommand& command);
void AddInspectFlags(CLI::App& app, InspectCommand& command);
void AddShowFlags(CLI::App& app, ShowCommand& command);
void AddMergeFlags(CLI::App& app, MergeCommand& command);
void AddDiffFlags(CLI::App& app, DiffCommand& command);
void AddApproveFlags(CLI::App& app, ApproveCommand& command);
void AddManifestFlags(CLI::App& app, ManifestCommand& command);

// Fills `command` from the arguments that a report has recorded.
absl::Status ParseCompareFlags(std::vector<std::string> arguments, CompareCommand& command);

}  // namespace tensorcmp
