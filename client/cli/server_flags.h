// The flags that name a server and say how to reach it, which several commands share.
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

  // From --server, or else TENSORCMP_SERVER.
  std::optional<std::string> Address() const;
  // The environment's, changed by the flags.
  absl::StatusOr<RemoteOptions> Options() const;
  // The first of these flags that was given, if any.
  const std::string& first_given() const { return first_given_; }

 private:
  std::optional<std::string> address_;
  std::vector<std::pair<std::string, std::string>> given_;  // Each flag's name and text.
  std::string first_given_;
};

}  // namespace tensorcmp
