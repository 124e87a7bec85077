// tensorcmp-server: chooses a backend, and serves until it is told to stop or its GPU dies.
#include <unistd.h>

#include <csignal>
#include <iostream>
#include <thread>

#include "base/process.h"
#include "base/text.h"
#include "server/call.h"
#include "server/flags.h"
#include "server/server.h"

namespace tensorcmp {
namespace {

constexpr int kCannotServe = 2;

// Call this before any thread starts, so that only NextSignal sees the signals.
sigset_t BlockStopSignals() {
  sigset_t signals{};
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  return signals;
}

// Returns a negative number if no signal comes in time.
int NextSignal(const sigset_t& signals, int seconds) {
  const timespec longest{.tv_sec = seconds};
  return sigtimedwait(&signals, nullptr, &longest);
}

absl::StatusOr<std::unique_ptr<Backend>> ChooseBackend(const std::string& choice,
                                                       std::string& why) {
  absl::StatusOr<std::unique_ptr<Backend>> backend =
      choice == "cpu" ? MakeCpuBackend() : MakeCudaBackend(0, Claim::kAllNow);
  why = choice == "auto" ? "a usable GPU was found" : "asked for with --backend";
  if (choice == "cuda" && absl::IsUnavailable(backend.status())) {
    // The test that runs beside a sidecar may be holding all the GPU memory for now.
    Log(LogLevel::kWarning, absl::StrCat(backend.status().message(), "; each call will try again"));
    backend = MakeCudaBackend(0, Claim::kOnFirstUse);
  }
  if (!backend.ok()) {
    if (choice == "cuda") return Within("--backend cuda", backend.status());
    why = backend.status().message();
    backend = MakeCpuBackend();
  }
  Log(LogLevel::kInfo,
      absl::StrCat("backend ", (*backend)->name(), " (", (*backend)->description(), "): ", why));
  return backend;
}

// A hung kernel, or a write to a frozen client, would keep the server from shutting down.
void StartExitWatchdog(int exit_status) {
  std::thread([exit_status] {
    std::this_thread::sleep_for(std::chrono::seconds(7));
    _exit(exit_status);
  }).detach();
}

absl::Status Serve(Flags flags, const sigset_t& signals) {
  Settings& settings = flags.settings;
  settings.on_dead_gpu = [] { kill(getpid(), SIGTERM); };
  TENSORCMP_ASSIGN_OR_RETURN(const auto backend,
                             ChooseBackend(flags.backend, settings.backend_reason));
  TENSORCMP_ASSIGN_OR_RETURN(const auto server, Server::Start(flags.addresses, *backend, settings));
  if (!server->metrics_address().empty()) {
    Log(LogLevel::kInfo, absl::StrCat("metrics at http://", server->metrics_address(), "/metrics"));
  }
  for (const std::string& address : server->addresses()) {
    Log(LogLevel::kInfo, "listening on " + address);
  }
  while (!backend->is_dead() && NextSignal(signals, 1) < 0) {
    backend->Probe();
    server->ReleaseMemoryIfIdle();
  }

  Log(LogLevel::kInfo, "stopping");
  // A supervisor may repeat SIGTERM, but a person who presses Ctrl-C again has waited enough.
  if (!server->Drain([&] { return backend->is_dead() || NextSignal(signals, 0) == SIGINT; })) {
    Log(LogLevel::kWarning, "ending the calls that are still under way");
  }
  StartExitWatchdog(backend->is_dead() ? kCannotServe : 0);
  return backend->is_dead() ? DeadGpuError() : absl::OkStatus();
}

int Refuse(std::string_view reason) {
  std::cerr << "tensorcmp-server: " << Printable(reason) << '\n';
  return kCannotServe;
}

int Main(int argc, char** argv) {
  const sigset_t signals = BlockStopSignals();
  std::signal(SIGPIPE, SIG_IGN);  // The log's reader may exit first.
  std::signal(SIGXFSZ, SIG_IGN);  // A limit on a file's size is then an error, as a full disk is.
  absl::StatusOr<std::optional<Flags>> parsed = ParseFlags(argc, argv);
  if (!parsed.ok()) return Refuse(parsed.status().message());
  if (!parsed->has_value()) return 0;
  Flags& flags = **parsed;

  KeepFreedMemory();
  AllowManyOpenFiles();
  StartLog(flags.log_level, flags.json_log);
  const absl::Status status = Serve(std::move(flags), signals);
  if (!status.ok()) Log(LogLevel::kError, status.message());
  const int exit_status = status.ok() ? 0 : kCannotServe;
  if (!FinishLog()) _exit(exit_status);
  return exit_status;
}

}  // namespace
}  // namespace tensorcmp

int main(int argc, char** argv) {
  return tensorcmp::RunMain(tensorcmp::Main, argc, argv, tensorcmp::Refuse);
}
