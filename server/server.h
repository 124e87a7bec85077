// The listening server: the comparison service, health and reflection.
#pragma once

#include <grpcpp/server.h>

#include <memory>
#include <string>
#include <vector>

#include "server/service.h"

namespace tensorcmp {

class Server {
 public:
  // Listens on every address (HOST:PORT or unix:PATH), or on none. `backend` must outlive it.
  static absl::StatusOr<std::unique_ptr<Server>> Start(const std::vector<std::string>& addresses,
                                                       Backend& backend, Settings settings = {});
  Server(Backend& backend, Settings settings) : service_(backend, std::move(settings)) {}
  // Gives the calls under way a few seconds, then cancels them.
  ~Server();

  // With the chosen port in place of a port 0.
  const std::vector<std::string>& addresses() const { return addresses_; }

 private:
  Service service_;
  std::unique_ptr<grpc::Server> server_;
  std::vector<std::string> addresses_;
};

}  // namespace tensorcmp
