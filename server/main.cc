// tensorcmp-server: reads its flags, chooses a backend, and serves until it is told to stop.
#include <spdlog/sinks/stdout_color_sinks.h>
#include <spdlog/spdlog.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <iostream>

#include "core/process.h"
#include "core/text.h"
#include "kernels/status.h"
#include "server/server.h"

namespace tensorcmp {
namespace {

constexpr int kCannotStart = 2;

absl::StatusOr<std::unique_ptr<Backend>> ChooseBackend(const std::string& choice) {
  absl::StatusOr<std::unique_ptr<Backend>> backend =
      choice == "cpu" ? MakeCpuBackend() : MakeCudaBackend();
  std::string why = choice == "auto" ? "a usable GPU was found" : "asked for with --backend";
  if (!backend.ok()) {
    if (choice == "cuda") return Within("--backend cuda", backend.status());
    why = backend.status().message();
    backend = MakeCpuBackend();
  }
  spdlog::info("backend {} ({}): {}", (*backend)->name(), (*backend)->description(), why);
  return backend;
}

absl::Status Serve(const std::vector<std::string>& addresses, const std::string& backend_choice) {
  // Blocked before any thread starts, so that only sigwait sees them.
  sigset_t stop_signals;
  sigemptyset(&stop_signals);
  sigaddset(&stop_signals, SIGINT);
  sigaddset(&stop_signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &stop_signals, nullptr);

  TENSORCMP_ASSIGN_OR_RETURN(const auto backend, ChooseBackend(backend_choice));
  TENSORCMP_ASSIGN_OR_RETURN(const auto server, Server::Start(addresses, *backend));
  for (const std::string& address : server->addresses()) {
    spdlog::info("listening on {}", Printable(address));
  }
  int signal = 0;
  sigwait(&stop_signals, &signal);
  spdlog::info("stopping");
  return absl::OkStatus();
}

int Main(int argc, char** argv) {
  std::vector<std::string> addresses = {"127.0.0.1:50051"};
  std::string backend = "auto";
  CLI::App app("Compares tensors over gRPC, on the GPU if there is one.", "tensorcmp-server");
  app.set_version_flag("--version", "tensorcmp-server " TENSORCMP_VERSION);
  app.add_option("--listen", addresses,
                 "Where to listen; may be repeated. Port 0 picks a free one.")
      ->option_text("HOST:PORT|unix:PATH [127.0.0.1:50051]");
  app.add_option("--backend", backend,
                 "auto uses a GPU if it can; cuda refuses to start without one.")
      ->check(CLI::IsMember({"auto", "cuda", "cpu"}))
      ->option_text("auto|cuda|cpu [auto]");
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
  const absl::Status status = Serve(addresses, backend);
  if (!status.ok()) spdlog::error("{}", status.message());
  return status.ok() ? 0 : kCannotStart;
}

}  // namespace
}  // namespace tensorcmp

int main(int argc, char** argv) {
  try {
    return tensorcmp::Main(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "tensorcmp-server: " << tensorcmp::Printable(error.what()) << '\n';
    return tensorcmp::kCannotStart;
  }
}
