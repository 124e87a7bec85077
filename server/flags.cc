#include "server/flags.h"

#include <CLI/CLI.hpp>
#include <cstdlib>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "core/setting_text.h"
#include "core/text.h"

namespace tensorcmp {
namespace {

constexpr std::string_view kFooter =
    R"(Each flag has an environment variable: TENSORCMP_SERVER_ and its name in capitals, as in
TENSORCMP_SERVER_IDLE_TIMEOUT=30s. Commas stand for repeating it. The flag wins over it.

Examples:
  tensorcmp-server --listen unix:/run/tensorcmp.sock --backend cuda
  tensorcmp-server --listen 0.0.0.0:50051 --token-file token --metrics-listen 0.0.0.0:9464)";

using Store = std::function<absl::Status(std::string_view text)>;

enum class Arity : uint8_t { kValue, kRepeated, kSwitch };

struct Flag {
  std::string name, form, help;
  Store store;
  Arity arity = Arity::kValue;
};

// What must be read once all the flags are known.
struct Paths {
  std::vector<std::string> folders;
  std::string token;
};

Store Text(std::string& target) {
  return [&target](std::string_view text) { return SetText(text, target); };
}

Store Append(std::vector<std::string>& target) {
  return [&target](std::string_view text) { return SetText(text, target.emplace_back()); };
}

Store Switch(bool& target) {
  return [&target](std::string_view text) { return SetSwitch(text, target); };
}

Store Time(Duration& target, Duration least) {
  return [&target, least](std::string_view text) { return SetTime(text, target, least); };
}

Store Choice(const std::vector<std::string_view>& names,
             const std::function<void(size_t, std::string_view)>& store) {
  return [names, store](std::string_view text) {
    const auto found = std::ranges::find(names, text);
    if (found == names.end()) {
      return Invalid(Quoted(text), " is not one of ", absl::StrJoin(names, ", "));
    }
    store(found - names.begin(), text);
    return absl::OkStatus();
  };
}

std::vector<Flag> AllFlags(Flags& flags, Paths& paths) {
  Settings& s = flags.settings;
  const auto time = [](Duration value) { return absl::StrCat("TIME [", DurationText(value), "]"); };
  const Store slots = [&s](std::string_view text) { return SetCount(text, s.slots, 1000); };
  return {
      {"listen", "HOST:PORT|unix:PATH [127.0.0.1:50051]",
       "Where to listen; may be repeated. Port 0 picks a free one.", Append(flags.addresses),
       Arity::kRepeated},
      {"backend", "auto|cuda|cpu [auto]",
       "auto uses the GPUs if it can; cuda refuses to start without one.",
       Choice({"auto", "cuda", "cpu"}, [&flags](size_t, auto name) { flags.backend = name; })},
      {"allow-dir", "DIR",
       "Let callers name, and so read, the files under this folder; may be repeated.",
       Append(paths.folders), Arity::kRepeated},
      {"allow-remote-handles", "",
       "Take device handles from any peer, not only from loopback and Unix sockets.",
       Switch(s.allow_remote_handles), Arity::kSwitch},
      {"slots", absl::StrCat("N [", s.slots, "]"), "How many calls may compare at once.", slots},
      {"idle-timeout", time(s.idle_timeout), "End a call whose client stalls for this long.",
       Time(s.idle_timeout, Duration(100))},
      {"drain-timeout", time(s.drain_timeout), "After SIGTERM, wait this long for accepted calls.",
       Time(s.drain_timeout, {})},
      {"max-connection-age", time(s.max_connection_age),
       "Have clients connect again this often, so that they find new servers.",
       Time(s.max_connection_age, Duration(100))},
      {"tls-cert", "FILE", "Serve TLS on TCP addresses, with this PEM certificate chain.",
       Text(s.tls.certificate)},
      {"tls-key", "FILE", "That certificate's private key.", Text(s.tls.key)},
      {"tls-client-ca", "FILE", "Require client certificates signed by one in this PEM file.",
       Text(s.tls.authority)},
      {"token-file", "FILE", "Require the bearer token that this file holds.", Text(paths.token)},
      {"allow-insecure", "", "Listen beyond loopback with neither TLS nor a token.",
       Switch(s.allow_insecure), Arity::kSwitch},
      {"metrics-listen", "HOST:PORT", "Serve Prometheus metrics at /metrics, as plain HTTP.",
       Text(s.metrics_address)},
      {"log-format", "text|json [text]", "The form of the log on standard error.",
       Choice({"text", "json"}, [&flags](size_t, auto name) { flags.json_log = name == "json"; })},
      {"log-level", "info|warning|error [info]", "info has a line for every call.",
       Choice({kLogLevelNames.begin(), kLogLevelNames.end()},
              [&flags](size_t level, auto) { flags.log_level = static_cast<LogLevel>(level); })},
  };
}

// Stores what the command line gave, or else what the environment gives.
absl::Status Apply(const Flag& flag, std::vector<std::string> values) {
  std::string origin = "--" + flag.name;
  const std::string variable = VariableName("TENSORCMP_SERVER_", flag.name);
  if (const char* text = std::getenv(variable.c_str()); values.empty() && text != nullptr) {
    origin = variable;
    values = {text};
    if (flag.arity == Arity::kRepeated) values = absl::StrSplit(text, ',');
    for (std::string& value : values) absl::StripAsciiWhitespace(&value);
  }
  for (const std::string& value : values) {
    TENSORCMP_RETURN_IF_ERROR(Within(origin, flag.store(value)));
  }
  return absl::OkStatus();
}

absl::Status ReadFiles(const Paths& paths, Settings& settings) {
  const absl::StatusOr<AllowedFolders> folders = AllowedFolders::Make(paths.folders);
  if (!folders.ok()) return Within("--allow-dir", folders.status());
  settings.folders = *folders;
  if (!settings.tls.authority.empty() && settings.tls.certificate.empty()) {
    return Invalid("--tls-client-ca needs --tls-cert and --tls-key");
  }
  TENSORCMP_RETURN_IF_ERROR(ReadTlsFiles(settings.tls).status());
  if (paths.token.empty()) return absl::OkStatus();
  TENSORCMP_ASSIGN_OR_RETURN(settings.token, ReadToken(paths.token));
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::optional<Flags>> ParseFlags(int argc, char** argv) {
  Flags flags;
  const std::vector<std::string> default_addresses = std::exchange(flags.addresses, {});
  Paths paths;
  const std::vector<Flag> all = AllFlags(flags, paths);

  CLI::App app("Compares tensors over gRPC, on the GPU if there is one.", "tensorcmp-server");
  app.set_version_flag("--version", "tensorcmp-server " TENSORCMP_VERSION);
  app.get_formatter()->enable_footer_formatting(false);
  app.footer(std::string(kFooter));
  for (const Flag& flag : all) {
    const std::string name = "--" + flag.name;
    CLI::Option* option = flag.arity == Arity::kSwitch ? app.add_flag(name) : app.add_option(name);
    option->description(flag.help)->option_text(flag.form);
    if (flag.arity == Arity::kRepeated) option->take_all();
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    return Invalid(error.what());
  }
  for (const Flag& flag : all) {
    const CLI::Option& option = *app.get_option("--" + flag.name);
    if (flag.arity == Arity::kValue && option.count() > 1) {
      return Invalid("--", flag.name, " is given more than once");
    }
    TENSORCMP_RETURN_IF_ERROR(Apply(flag, option.results()));
  }
  if (flags.addresses.empty()) flags.addresses = default_addresses;
  TENSORCMP_RETURN_IF_ERROR(ReadFiles(paths, flags.settings));
  return flags;
}

}  // namespace tensorcmp
