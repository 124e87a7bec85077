// Runs another program to its end.
#pragma once

#include <span>
#include <string>

#include "base/duration.h"

namespace tensorcmp {

// OK only if it exits with status 0 within the limit. It reads nothing, and what it prints goes to
// the file `log`. Whatever it has started ends with it, and it ends with this process.
absl::Status RunChild(std::span<const std::string> arguments, const std::string& log,
                      Duration limit);

}  // namespace tensorcmp
