// `tensorcmp compare`, once its flags are parsed.
#pragma once

#include <optional>
#include <string>

#include "client/cli/inputs.h"
#include "client/cli/output.h"
#include "client/cli/server_flags.h"
#include "client/lib/client.h"
#include "client/lib/policy.h"

namespace tensorcmp {

struct CompareCommand {
  InputFlags inputs;
  v1::Options options;
  std::optional<std::string> policy_path;
  std::optional<absl::StatusOr<Policy>> policy;  // What was read from there.
  ServerFlags server;
  bool file_ranges = false;
  // Either of these keeps the work in this process, whatever TENSORCMP_SERVER says.
  std::optional<std::string> backend;
  std::optional<int> threads;
  OutputFlags output;

  // Whatever may be the path of a file to be read.
  std::vector<std::string> NamedPaths() const;
};

// Finds what can be found without the tensors.
absl::Status CheckFlags(const CompareCommand& command);

// The flags have been checked.
absl::StatusOr<Report> CompareFiles(const CompareCommand& command);

// Prints the report. An error is the reason for exit status 2.
absl::StatusOr<ExitStatus> RunCompare(const CompareCommand& command);

}  // namespace tensorcmp
