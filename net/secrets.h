// Reads tokens, keys and certificates from their files, and checks them before gRPC sees them.
#pragma once

#include <string>
#include <string_view>

#include "base/status.h"

namespace tensorcmp {

// Strips a UTF-8 byte order mark and surrounding space. The rest must be one word of printable
// ASCII. No error message quotes the token.
absl::StatusOr<std::string> ParseToken(std::string_view content);
absl::StatusOr<std::string> ReadToken(const std::string& path);

// Compares in constant time, so that timing does not reveal how much of a guess was right.
bool SecretsEqual(std::string_view a, std::string_view b);

// Holds either the files' paths or their PEM text. Any field may be empty.
struct TlsFiles {
  std::string certificate;  // This side's certificate comes before any intermediate ones.
  std::string key;
  std::string authority;  // These certificates may sign the other side's.

  bool operator==(const TlsFiles&) const = default;
};

absl::StatusOr<TlsFiles> ReadTlsFiles(const TlsFiles& paths);

}  // namespace tensorcmp
