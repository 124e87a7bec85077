// Parses the server's flags, and the environment variables that stand in for them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "server/log.h"
#include "server/settings.h"

namespace tensorcmp {

struct Flags {
  std::vector<std::string> addresses = {"127.0.0.1:50051"};
  std::string backend = "auto";
  LogLevel log_level = LogLevel::kInfo;
  bool json_log = false;
  Settings settings;
};

// Also reads the files that the flags name. Returns nullopt after printing the help or the version.
absl::StatusOr<std::optional<Flags>> ParseFlags(int argc, char** argv);

}  // namespace tensorcmp
