#include "client/cli/server_flags.h"

#include <cstdlib>

#include "absl/strings/ascii.h"
#include "base/flag_group.h"

namespace tensorcmp {

void ServerFlags::AddTo(CLI::App& app, const std::string& default_text) {
  RemoteOptions unused;
  std::vector<Flag> flags = RemoteFlags(unused);
  // Options applies them later, over the environment, which is read only if a server is used.
  for (Flag& flag : flags) {
    flag.store = [this, name = flag.name](std::string_view text) {
      if (first_given_.empty()) first_given_ = "--" + name;
      given_.emplace_back(name, text);
      return absl::OkStatus();
    };
  }
  const auto store_address = [this](std::string_view text) {
    first_given_ = "--server";
    return Assign(address_, ParseText)(text);
  };
  flags.insert(flags.begin(),
               {"server", "ADDRESS",
                "HOST:PORT, unix:PATH, or a list with commas. The default is " + default_text + ".",
                store_address});
  AddFlags(app, "The server (each flag has a variable, such as TENSORCMP_TLS_CA)", flags);
}

std::optional<std::string> ServerFlags::Address() const {
  const char* variable = std::getenv("TENSORCMP_SERVER");
  if (address_ || variable == nullptr) return address_;
  const std::string_view text = absl::StripAsciiWhitespace(variable);
  return text.empty() ? std::nullopt : std::optional<std::string>(text);
}

absl::StatusOr<RemoteOptions> ServerFlags::Options() const {
  TENSORCMP_ASSIGN_OR_RETURN(RemoteOptions options, RemoteOptions::FromEnvironment());
  for (const auto& [name, text] : given_) {
    TENSORCMP_RETURN_IF_ERROR(Within("--" + name, SetRemoteOption(name, text, options)));
  }
  return options;
}

}  // namespace tensorcmp
