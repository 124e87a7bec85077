#include "server/flags.h"

#include "base/flag_group.h"
#include "server/store.h"

namespace tensorcmp {
namespace {

constexpr std::string_view kFooter =
    R"(Each flag has an environment variable: TENSORCMP_SERVER_ and its name in capitals, as in
TENSORCMP_SERVER_IDLE_TIMEOUT=30s. Commas stand for repeating it. The flag wins over it.

Examples:
  tensorcmp-server --listen unix:/run/tensorcmp.sock --backend cuda
  tensorcmp-server --listen 0.0.0.0:50051 --token-file token --metrics-listen 0.0.0.0:9464)";

// These paths are opened once all the flags are known.
struct Paths {
  std::vector<std::string> folders;
  std::string token, store;
  std::optional<int64_t> store_bytes;
};

std::vector<Flag> AllFlags(Flags& flags, Paths& paths) {
  Settings& s = flags.settings;
  const auto by_default = [](Duration time) { return " (" + DurationText(time) + ")."; };
  const std::vector<std::string> backends = {"auto", "cuda", "cpu"};
  return {
      {"listen", "HOST:PORT|unix:PATH",
       "Where to listen (127.0.0.1:50051); may be repeated. Port 0 picks a free one.",
       Append(flags.addresses, ParseText), Flag::kRepeated},
      ChoiceFlag("backend", backends,
                 "auto, the default, uses the GPUs if it can; cuda refuses to start without one.",
                 [&flags, backends](size_t i) { flags.backend = backends[i]; }),
      {"allow-dir", "DIR",
       "Let callers name, and so read, the files under this folder; may be repeated.",
       Append(paths.folders, ParseText), Flag::kRepeated},
      SwitchFlag("allow-remote-handles",
                 "Take device handles from any peer, not only from loopback and Unix sockets.",
                 s.allow_remote_handles),
      {"store", "DIR", "Keep the references of manifests in this folder, as a cache.",
       Assign(paths.store, ParseText)},
      {"store-size", "SIZE", "The most that the store may hold, as in 200GB or 50GiB.",
       Assign(paths.store_bytes, ParseSize)},
      {"slots", "N", absl::StrCat("How many calls may compare at once (", s.slots, ")."),
       Assign(s.slots, ParseInteger<int, 1, 1000>)},
      {"idle-timeout", "TIME",
       "End a call whose client stalls for this long" + by_default(s.idle_timeout),
       Assign(s.idle_timeout, ParseTime<100>)},
      {"drain-timeout", "TIME",
       "After SIGTERM, wait this long for accepted calls" + by_default(s.drain_timeout),
       Assign(s.drain_timeout, ParseTime<0>)},
      {"max-connection-age", "TIME",
       "Have clients connect again this often, to find new servers" +
           by_default(s.max_connection_age),
       Assign(s.max_connection_age, ParseTime<100>)},
      {"tls-cert", "FILE", "Serve TLS on TCP addresses, with this PEM certificate chain.",
       Assign(s.tls.certificate, ParseText)},
      {"tls-key", "FILE", "That certificate's private key.", Assign(s.tls.key, ParseText)},
      {"tls-client-ca", "FILE", "Require client certificates signed by one in this PEM file.",
       Assign(s.tls.authority, ParseText)},
      {"token-file", "FILE", "Require the bearer token that this file holds.",
       Assign(paths.token, ParseText)},
      SwitchFlag("allow-insecure", "Listen beyond loopback with neither TLS nor a token.",
                 s.allow_insecure),
      {"metrics-listen", "HOST:PORT", "Serve Prometheus metrics at /metrics, as plain HTTP.",
       Assign(s.metrics_address, ParseText)},
      ChoiceFlag("log-format", {"text", "json"}, "The form of the log on standard error (text).",
                 [&flags](size_t i) { flags.json_log = i == 1; }),
      ChoiceFlag("log-level", {kLogLevelNames.begin(), kLogLevelNames.end()},
                 "info, the default, has a line for every call.",
                 [&flags](size_t i) { flags.log_level = static_cast<LogLevel>(i); }),
  };
}

absl::Status ReadFiles(const Paths& paths, Settings& settings) {
  const absl::StatusOr<AllowedFolders> folders = AllowedFolders::Make(paths.folders);
  if (!folders.ok()) return Within("--allow-dir", folders.status());
  settings.folders = *folders;
  if (!settings.tls.authority.empty() && settings.tls.certificate.empty()) {
    return Invalid("--tls-client-ca needs --tls-cert and --tls-key");
  }
  TENSORCMP_RETURN_IF_ERROR(ReadTlsFiles(settings.tls).status());
  if (paths.store.empty() == paths.store_bytes.has_value()) {
    return Invalid("--store and --store-size need each other");
  }
  if (paths.store_bytes) {
    absl::StatusOr<std::shared_ptr<Store>> store = Store::Open(paths.store, *paths.store_bytes);
    if (!store.ok()) return Within("--store", store.status());
    settings.store = *std::move(store);
  }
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
  AddFlags(app, "Options", all);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    app.exit(request);
    return std::nullopt;
  } catch (const CLI::ParseError& error) {
    return Invalid(error.what());
  }
  for (const Flag& flag : all) {
    if (app.count("--" + flag.name) > 0) continue;
    TENSORCMP_RETURN_IF_ERROR(flag.StoreVariable("TENSORCMP_SERVER_"));
  }
  if (flags.addresses.empty()) flags.addresses = default_addresses;
  TENSORCMP_RETURN_IF_ERROR(ReadFiles(paths, flags.settings));
  return flags;
}

}  // namespace tensorcmp
