// Provides early returns and error helpers for absl::Status and absl::StatusOr.
#pragma once

#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"

#define TENSORCMP_RETURN_IF_ERROR(...)                                       \
  do {                                                                       \
    if (absl::Status failure = (__VA_ARGS__); !failure.ok()) return failure; \
  } while (false)

#define TENSORCMP_JOIN_INNER(a, b) a##b
#define TENSORCMP_JOIN(a, b) TENSORCMP_JOIN_INNER(a, b)
// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define TENSORCMP_ASSIGN_INNER(result, target, ...) \
  auto result = (__VA_ARGS__);                      \
  if (!result.ok()) return result.status();         \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)
#define TENSORCMP_ASSIGN_OR_RETURN(target, ...) \
  TENSORCMP_ASSIGN_INNER(TENSORCMP_JOIN(result_, __LINE__), target, __VA_ARGS__)

namespace tensorcmp {

template <class... Parts>
absl::Status Invalid(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

// Returns the status with "context: " before its message.
inline absl::Status Within(std::string_view context, const absl::Status& status) {
  return status.ok() ? status
                     : absl::Status(status.code(), absl::StrCat(context, ": ", status.message()));
}

}  // namespace tensorcmp
