#include "server/server.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server_builder.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <chrono>

#include "absl/strings/str_join.h"
#include "core/address.h"
#include "core/text.h"
#include "grpc/health/v1/health.pb.h"
#include "kernels/status.h"

namespace tensorcmp {
namespace {

constexpr std::chrono::seconds kShutdownGrace{5};

bool SocketIsServed(std::string_view path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, sizeof(address.sun_path) - 1);
  const int probe = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
  if (probe < 0) return false;
  const bool served = connect(probe, reinterpret_cast<sockaddr*>(&address), sizeof(address)) == 0;
  close(probe);
  return served;
}

absl::Status CheckCanListen(std::string_view address) {
  // gRPC would replace a live socket, and leave its server unreachable.
  if (address.starts_with(kUnixPrefix) && SocketIsServed(address.substr(kUnixPrefix.size()))) {
    return Invalid("cannot listen on ", Printable(address), ": another process already does");
  }
  return Within("cannot listen", CheckAddress(address));
}

void Configure(grpc::ServerBuilder& builder) {
  builder.SetMaxReceiveMessageSize(kMaxMessageBytes);
  // A second server on the same port must fail, not silently share its calls.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  // A fixed window. Left to itself, gRPC buffers ever more for a stream that is read slowly.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, 4 << 20);
  // Clients ping to notice a frozen server.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 5000);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Server>> Server::Start(const std::vector<std::string>& addresses,
                                                      Backend& backend, Settings settings) {
  grpc::EnableDefaultHealthCheckService(true);
  google::protobuf::LinkMessageReflection<grpc::health::v1::HealthCheckRequest>();
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();

  auto server = std::make_unique<Server>(backend, std::move(settings));
  grpc::ServerBuilder builder;
  Configure(builder);
  builder.RegisterService(&server->service_);
  std::vector<int> ports(addresses.size());
  for (size_t i = 0; i < addresses.size(); ++i) {
    TENSORCMP_RETURN_IF_ERROR(CheckCanListen(addresses[i]));
    builder.AddListeningPort(addresses[i], grpc::InsecureServerCredentials(), &ports[i]);
  }
  server->server_ = builder.BuildAndStart();
  if (server->server_ == nullptr) {
    return Invalid("cannot listen on ", Printable(absl::StrJoin(addresses, " and ")),
                   ": the address is in use, not this machine's, or in a folder that is missing");
  }
  server->server_->GetHealthCheckService()->SetServingStatus(
      v1::ComparisonService::service_full_name(), true);
  for (size_t i = 0; i < addresses.size(); ++i) {
    const std::string& address = addresses[i];
    server->addresses_.push_back(
        address.starts_with(kUnixPrefix)
            ? address
            : absl::StrCat(address.substr(0, address.rfind(':') + 1), ports[i]));
  }
  return server;
}

Server::~Server() {
  if (server_ == nullptr) return;
  server_->GetHealthCheckService()->Shutdown();
  server_->Shutdown(std::chrono::system_clock::now() + kShutdownGrace);
  server_->Wait();
}

}  // namespace tensorcmp
