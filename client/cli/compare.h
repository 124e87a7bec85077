// `tensorcmp compare`, once its flags are parsed.
#pragma once

#include <optional>
#include <string>

#include "client/cli/server_flags.h"
#include "client/formats/tensor_file.h"
#include "client/lib/client.h"

namespace tensorcmp {

enum ExitStatus : uint8_t { kPassed = 0, kFailed = 1, kCouldNotCompare = 2 };

struct CompareCommand {
  ByRole<std::optional<std::string>> paths;
  ByRole<FileHints> hints;  // From --actual-dtype and the like.
  FileHints shared_hints;
  v1::Options options;
  ServerFlags server;
  bool file_ranges = false;
  // Either of these keeps the work in this process, whatever TENSORCMP_SERVER says.
  std::optional<std::string> backend;
  std::optional<int> threads;
  bool json = false;
};

// Prints the report. An error is the reason for exit status 2.
absl::StatusOr<ExitStatus> RunCompare(const CompareCommand& command);

}  // namespace tensorcmp
