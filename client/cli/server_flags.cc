#include "client/cli/server_flags.h"

#include <CLI/CLI.hpp>
#include <cstdlib>

#include "absl/strings/ascii.h"

namespace tensorcmp {

void ServerFlags::AddTo(CLI::App& app, const std::string& default_text) {
  const std::string heading = "The server (each flag has a variable, such as TENSORCMP_TLS_CA)";
  const auto note = [this](const std::string& name) {
    if (first_given_.empty()) first_given_ = name;
  };
  app.add_option_function<std::string>(
         "--server",
         [this, note](const std::string& text) {
           if (text.empty()) throw CLI::ValidationError("--server", "it is empty");
           note("--server");
           address_ = text;
         },
         "HOST:PORT, unix:PATH, or a list with commas. The default is " + default_text + ".")
      ->option_text("ADDRESS")
      ->group(heading);
  for (const RemoteSetting& setting : RemoteSettings()) {
    const std::string name = absl::StrCat("--", setting.name), help(setting.help);
    const auto store = [this, note, name, &setting](const std::string& text) {
      note(name);
      given_.emplace_back(&setting, text);
    };
    CLI::Option* option = setting.form.empty()
                              ? app.add_flag_callback(
                                    name, [store] { store("true"); }, help)
                              : app.add_option_function<std::string>(name, store, help);
    option->option_text(std::string(setting.form))->group(heading);
  }
}

std::optional<std::string> ServerFlags::Address() const {
  const char* variable = std::getenv("TENSORCMP_SERVER");
  if (address_ || variable == nullptr) return address_;
  const std::string_view text = absl::StripAsciiWhitespace(variable);
  return text.empty() ? std::nullopt : std::optional<std::string>(text);
}

absl::StatusOr<RemoteOptions> ServerFlags::Options() const {
  TENSORCMP_ASSIGN_OR_RETURN(RemoteOptions options, RemoteOptions::FromEnvironment());
  for (const auto& [setting, text] : given_) {
    TENSORCMP_RETURN_IF_ERROR(
        Within(absl::StrCat("--", setting->name), setting->set(text, options)));
  }
  return options;
}

}  // namespace tensorcmp
