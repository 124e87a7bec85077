// Runs the listening server: the comparison service, health checks, reflection and metrics.
#pragma once

#include <grpcpp/server.h>

#include <memory>
#include <string>
#include <vector>

#include "server/certificates.h"
#include "server/service.h"

namespace tensorcmp {

class Server {
 public:
  // Listens on every address (HOST:PORT or unix:PATH), or on none. `backend` must outlive it.
  static absl::StatusOr<std::unique_ptr<Server>> Start(const std::vector<std::string>& addresses,
                                                       Backend& backend, Settings settings = {});
  Server(Backend& backend, Settings settings) : service_(backend, std::move(settings)) {}
  // Ends the calls that are still under way, each after its running batch.
  ~Server();

  // Reports not serving, refuses new calls and waits for the accepted ones. Returns false if the
  // drain timeout came first, or `give_up` returned true.
  bool Drain(const std::function<bool()>& give_up = [] { return false; });

  void ReleaseMemoryIfIdle();
  // These return the bound addresses, with the chosen port in place of a port 0.
  const std::vector<std::string>& addresses() const { return addresses_; }
  const std::string& metrics_address() const { return metrics_address_; }

 private:
  bool AwaitIdle(Duration longest, const std::function<bool()>& give_up) const;

  Service service_;
  std::unique_ptr<Certificates> certificates_;  // It is null without TLS.
  std::unique_ptr<grpc::Server> server_;
  std::vector<std::string> addresses_;
  std::string metrics_address_;
};

}  // namespace tensorcmp
