// The fuzz command runs other programs through this.
#pragma once

#include <span>
#include <string>

#include "base/duration.h"

namespace tensorcmp {

// Returns OK only if the program exits with 0 within `limit`. It reads nothing, and prints to the
// file `log`. Whatever it has started ends with it, and it ends with this process.
absl::Status RunChild(std::span<const std::string> arguments, const std::string& log,
                      Duration limit);

}  // namespace tensorcmp
