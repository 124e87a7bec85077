// These run the commands once their flags are parsed. An error from any leads to exit status 2.
#pragma once

#include <optional>
#include <string>

#include "base/duration.h"
#include "client/cli/inputs.h"
#include "client/cli/output.h"
#include "client/cli/server_flags.h"
#include "client/lib/client.h"
#include "client/lib/generate.h"
#include "client/lib/policy.h"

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
  OutputFlags output;

  // Returns every argument that may be the path of an input file.
  std::vector<std::string> NamedPaths() const;
};
// Reports the errors that can be found without opening the tensors.
absl::Status CheckFlags(const CompareCommand& command);
// The caller must have called CheckFlags.
absl::StatusOr<Report> CompareFiles(const CompareCommand& command);
absl::StatusOr<ExitStatus> RunCompare(const CompareCommand& command);

struct GenerateCommand {
  std::string path;
  std::vector<InputSpec> inputs;
  uint64_t seed = 0;
  bool is_raw = false;
};
absl::Status RunGenerate(const GenerateCommand& command);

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

// Prints a line for each route. With no `folders`, file ranges are tried in those that the server
// allows. An error means that the server did not answer.
absl::StatusOr<ExitStatus> RunDoctor(const std::string& address, const RemoteOptions& options,
                                     std::vector<std::string> folders);

// Parsing then fills `command`, and throws CLI::ParseError on a bad flag.
void AddCompareFlags(CLI::App& app, CompareCommand& command);
void AddGenerateFlags(CLI::App& app, GenerateCommand& command);
void AddFuzzFlags(CLI::App& app, FuzzCommand& command);
void AddInspectFlags(CLI::App& app, InspectCommand& command);
void AddShowFlags(CLI::App& app, ShowCommand& command);

}  // namespace tensorcmp
