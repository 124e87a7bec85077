// Parses the addresses that the server listens on and that clients call.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"

namespace tensorcmp {

inline constexpr std::string_view kUnixPrefix = "unix:";

// Takes HOST:PORT and unix:PATH. Left to itself, gRPC would guess a missing port, wrap one that is
// too large, and read a bare number as an IP address.
absl::Status CheckAddress(std::string_view address);

// Parses one address, or a comma-separated list of addresses of one kind.
absl::StatusOr<std::vector<std::string>> ParseAddresses(std::string_view list);

inline bool IsUnix(std::string_view address) { return address.starts_with(kUnixPrefix); }

// Strips the port, and the brackets of an IPv6 address.
std::string HostOf(std::string_view address);

std::string WithPort(std::string_view address, int port);

// Returns whether the address is a Unix socket or on loopback, judging by its text alone.
bool IsLocal(std::string_view address);

}  // namespace tensorcmp
