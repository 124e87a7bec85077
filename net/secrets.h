// Tokens, keys and certificates, read from their files and checked before gRPC sees them.
#pragma once

#include <string>
#include <string_view>

#include "base/status.h"

namespace tensorcmp {

// One word of printable ASCII, less a UTF-8 byte order mark and the space around it. No error
// quotes it.
absl::StatusOr<std::string> ParseToken(std::string_view content);
absl::StatusOr<std::string> ReadToken(const std::string& path);

// Its time does not tell how much of a guess was right.
bool SameSecret(std::string_view a, std::string_view b);

// Paths, or the PEM text that they hold. Any may be empty.
struct TlsFiles {
  std::string certificate;  // This side's, followed by any intermediate ones.
  std::string key;
  std::string authority;  // The certificates that may sign the other side's.

  bool operator==(const TlsFiles&) const = default;
};

absl::StatusOr<TlsFiles> ReadTlsFiles(const TlsFiles& paths);

}  // namespace tensorcmp
