// Several commands share these flags, which name a server and say how to reach it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "client/lib/remote_options.h"

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}

namespace tensorcmp {

class ServerFlags {
 public:
  // `default_text` says what happens with neither --server nor TENSORCMP_SERVER.
  void AddTo(CLI::App& app, const std::string& default_text);

  // Returns --server, or else TENSORCMP_SERVER.
  std::optional<std::string> Address() const;
  // Returns the environment's options, overridden by the flags.
  absl::StatusOr<RemoteOptions> Options() const;
  // Returns the first of these flags that was given, or "".
  const std::string& first_given() const { return first_given_; }

 private:
  std::optional<std::string> address_;
  std::vector<std::pair<std::string, std::string>> given_;  // These are flag names and values.
  std::string first_given_;
};

}  // namespace tensorcmp
