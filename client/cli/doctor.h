// `tensorcmp doctor`, once its flags are parsed.
#pragma once

#include <string>
#include <vector>

#include "client/cli/compare.h"

namespace tensorcmp {

// Prints a line for each route. With no `folders`, file ranges are tried in those that the server
// allows. An error means that the server did not answer.
absl::StatusOr<ExitStatus> RunDoctor(const std::string& address, const RemoteOptions& options,
                                     std::vector<std::string> folders);

}  // namespace tensorcmp
