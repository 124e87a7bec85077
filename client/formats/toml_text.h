// Text passes through here before toml++ parses it.
#pragma once

#include <string>

#include "base/status.h"

namespace tensorcmp {

// Checks the limits of size and nesting, and returns text that means the same and has the same
// lines. Only comments and string values may hold more than ASCII.
absl::StatusOr<std::string> PrepareToml(std::string_view text);

}  // namespace tensorcmp
