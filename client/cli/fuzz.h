// `tensorcmp fuzz`, once its flags are parsed.
#pragma once

#include "base/duration.h"
#include "client/cli/compare.h"
#include "client/cli/generate.h"

namespace tensorcmp {

struct FuzzCommand {
  std::array<std::string, 2> commands;  // By side.
  GenerateCommand generate;             // Its seed is the first.
  std::string input_format = "npy";
  uint64_t seeds = 10;
  std::string keep = "tensorcmp-fuzz";
  bool keep_all = false;
  Duration timeout = std::chrono::minutes(1);
  CompareCommand compare;  // Without the two paths.
  std::vector<std::string> command_line;
};

// Prints the report. An error is the reason for exit status 2.
absl::StatusOr<ExitStatus> RunFuzz(const FuzzCommand& command);

}  // namespace tensorcmp
