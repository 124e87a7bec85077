// The addresses that the server listens on and that clients call.
#pragma once

#include <string_view>

#include "kernels/status.h"

namespace tensorcmp {

inline constexpr std::string_view kUnixPrefix = "unix:";

// Takes HOST:PORT and unix:PATH. Left to itself, gRPC would guess a missing port, wrap one that is
// too large, and read a bare number as an IP address.
absl::Status CheckAddress(std::string_view address);

}  // namespace tensorcmp
