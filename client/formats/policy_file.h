// A policy as TOML.
#pragma once

#include "client/lib/policy.h"

namespace tensorcmp {

inline constexpr int kPolicyVersion = 1;

// Errors start with the path and the line.
absl::StatusOr<Policy> ReadPolicy(const std::string& path);
absl::StatusOr<Policy> ParsePolicy(std::string_view toml, const std::string& path);

}  // namespace tensorcmp
