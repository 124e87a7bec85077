// tensorcmp-server: reads its flags, chooses a backend, and serves until it is told to stop.
#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <iostream>

#include "core/process.h"
#include "core/text.h"
#include "kernels/status.h"
#include "server/server.h"

namespace tensorcmp {
namespace {

constexpr int kCannotServe = 2;

struct Flags {
  std::vector<std::string> addresses = {"127.0.0.1:50051"};
  std::string backend = "auto";
  std::vector<std::string> folders;
  Settings settings;
};

absl::StatusOr<std::unique_ptr<Backend>> ChooseBackend(const std::string& choice,
                                                       std::string& why) {
  absl::StatusOr<std::unique_ptr<Backend>> backend =
      choice == "cpu" ? MakeCpuBackend() : MakeCudaBackend(0, Claim::kAllNow);
  why = choice == "auto" ? "a usable GPU was found" : "asked for with --backend";
  if (!backend.ok()) {
    if (choice == "cuda") return Within("--backend cuda", backend.status());
    why = backend.status().message();
    backend = MakeCpuBackend();
  }
  spdlog::info("backend {} ({}): {}", (*backend)->name(), (*backend)->description(), why);
  return backend;
}

absl::Status Serve(Flags flags) {
  // Blocked before any thread starts, so that only sigwait sees them.
  sigset_t stop_signals;
  sigemptyset(&stop_signals);
  sigaddset(&stop_signals, SIGINT);
  sigaddset(&stop_signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &stop_signals, nullptr);

  Settings& settings = flags.settings;
  const absl::StatusOr<AllowedFolders> folders = AllowedFolders::Make(flags.folders);
  if (!folders.ok()) return Within("--allow-dir", folders.status());
  settings.folders = *folders;
  settings.on_dead_gpu = [] { kill(getpid(), SIGTERM); };
  TENSORCMP_ASSIGN_OR_RETURN(const auto backend,
                             ChooseBackend(flags.backend, settings.backend_reason));
  TENSORCMP_ASSIGN_OR_RETURN(const auto server, Server::Start(flags.addresses, *backend, settings));
  for (const std::string& address : server->addresses()) {
    spdlog::info("listening on {}", Printable(address));
  }
  int signal = 0;
  sigwait(&stop_signals, &signal);
  spdlog::info("stopping");
  return backend->is_dead()
             ? absl::InternalError("a CUDA error has left the GPU unusable until a restart")
             : absl::OkStatus();
}

void AddFlags(CLI::App& app, Flags& flags) {
  app.add_option("--listen", flags.addresses,
                 "Where to listen; may be repeated. Port 0 picks a free one.")
      ->option_text("HOST:PORT|unix:PATH [127.0.0.1:50051]");
  app.add_option("--backend", flags.backend,
                 "auto uses the GPUs if it can; cuda refuses to start without one.")
      ->check(CLI::IsMember({"auto", "cuda", "cpu"}))
      ->option_text("auto|cuda|cpu [auto]");
  app.add_option("--allow-dir", flags.folders,
                 "Let callers name, and so read, the files under this folder; may be repeated.")
      ->option_text("DIR");
  app.add_flag("--allow-remote-handles", flags.settings.allow_remote_handles,
               "Take device handles from any peer, not only from loopback and Unix sockets.");
  app.add_option("--slots", flags.settings.slots, "How many calls may compare at once.")
      ->check(CLI::Range(1, 100'000))
      ->option_text(absl::StrCat("N [", flags.settings.slots, "]"));
}

int Main(int argc, char** argv) {
  Flags flags;
  CLI::App app("Compares tensors over gRPC, on the GPU if there is one.", "tensorcmp-server");
  app.set_version_flag("--version", "tensorcmp-server " TENSORCMP_VERSION);
  AddFlags(app, flags);
  app.get_formatter()->enable_footer_formatting(false);
  app.footer("Example:\n  tensorcmp-server --listen unix:/run/tensorcmp.sock --backend cuda");
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  }

  KeepFreedMemory();
  spdlog::set_default_logger(spdlog::stderr_color_mt("tensorcmp-server"));
  spdlog::set_pattern("%Y-%m-%dT%H:%M:%S.%e%z %^%l%$ %v");
  const absl::Status status = Serve(std::move(flags));
  if (!status.ok()) spdlog::error("{}", status.message());
  return status.ok() ? 0 : kCannotServe;
}

}  // namespace
}  // namespace tensorcmp

int main(int argc, char** argv) {
  try {
    return tensorcmp::Main(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "tensorcmp-server: " << tensorcmp::Printable(error.what()) << '\n';
    return tensorcmp::kCannotServe;
  }
}
