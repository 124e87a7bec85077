// Turns addresses into the one target that gRPC balances over.
#pragma once

#include <span>
#include <string>

#include "base/status.h"

namespace tensorcmp {

// `addresses` come from ParseAddresses. gRPC resolves a single name itself, repeatedly. Its lists
// take no names, so those are resolved here, and left out if that fails.
absl::StatusOr<std::string> MakeTarget(std::span<const std::string> addresses);

}  // namespace tensorcmp
