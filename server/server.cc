#include "server/server.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/server_builder.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <thread>

#include "absl/strings/str_join.h"
#include "base/file.h"
#include "base/process.h"
#include "base/text.h"
#include "grpc/health/v1/health.pb.h"
#include "net/address.h"

namespace tensorcmp {
namespace {

constexpr Duration kLastBatchWait = std::chrono::seconds(3), kLastBytesWait{100};

bool SocketIsServed(std::string_view path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, sizeof(address.sun_path) - 1);
  const FileDescriptor probe(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0));
  return probe.get() >= 0 &&
         connect(probe.get(), reinterpret_cast<sockaddr*>(&address), sizeof(address)) == 0;
}

// Rejects an address that is malformed, in use, or open to the network without permission.
absl::Status CheckCanListen(std::string_view address, const Settings& settings) {
  TENSORCMP_RETURN_IF_ERROR(Within("cannot listen", CheckAddress(address)));
  // gRPC would replace a live socket, and leave its server unreachable.
  if (IsUnix(address) && SocketIsServed(address.substr(kUnixPrefix.size()))) {
    return Invalid("cannot listen on ", Printable(address), ": another process already does");
  }
  const bool is_protected = !settings.tls.certificate.empty() || !settings.token.empty();
  if (IsLocal(address) || is_protected || settings.allow_insecure) return absl::OkStatus();
  return Invalid("will not listen on ", Printable(address),
                 ", where anyone on the network could call: give --token-file, or --tls-cert and "
                 "--tls-key, or else --allow-insecure");
}

void Configure(grpc::ServerBuilder& builder, const Settings& settings) {
  builder.SetMaxReceiveMessageSize(kMaxMessageBytes);
  // Tensors do not compress, and a small message could expand far past its limit.
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_DEFLATE, false);
  builder.SetCompressionAlgorithmSupportStatus(GRPC_COMPRESS_GZIP, false);
  // A second server on the same port must fail, not silently share its calls.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  // The window is fixed. Left to itself, gRPC buffers ever more for a stream that is read slowly.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_BDP_PROBE, 0);
  builder.AddChannelArgument(GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, int{kWindowBytes});
  // Nothing serves channelz, whose records take memory for each connection.
  builder.AddChannelArgument(GRPC_ARG_ENABLE_CHANNELZ, 0);
  // Other clients than ours may ping to notice a frozen server.
  builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 5000);
  // Calls under way may take as long as they need after this.
  builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_AGE_MS,
                             static_cast<int>(settings.max_connection_age.count()));
}

}  // namespace

absl::StatusOr<std::unique_ptr<Server>> Server::Start(const std::vector<std::string>& addresses,
                                                      Backend& backend, Settings settings) {
  grpc::EnableDefaultHealthCheckService(true);
  google::protobuf::LinkMessageReflection<grpc::health::v1::HealthCheckRequest>();
  grpc::reflection::InitProtoReflectionServerBuilderPlugin();

  auto server = std::make_unique<Server>(backend, std::move(settings));
  Service& service = server->service_;
  grpc::ServerBuilder builder;
  Configure(builder, service.settings());
  service.read_buffers().AttachTo(builder);
  builder.RegisterService(&service).RegisterCallbackGenericService(&service);
  if (const TlsFiles& tls = service.settings().tls; !tls.certificate.empty()) {
    TENSORCMP_ASSIGN_OR_RETURN(server->certificates_, Certificates::Watch(tls));
  }
  std::vector<int> ports(addresses.size());
  for (size_t i = 0; i < addresses.size(); ++i) {
    TENSORCMP_RETURN_IF_ERROR(CheckCanListen(addresses[i], service.settings()));
    // A Unix socket never leaves the machine, and its file's mode says who may use it.
    const bool is_plain = IsUnix(addresses[i]) || server->certificates_ == nullptr;
    const auto credentials =
        is_plain ? grpc::InsecureServerCredentials() : server->certificates_->credentials();
    builder.AddListeningPort(addresses[i], credentials, &ports[i]);
  }
  if (const std::string& address = service.settings().metrics_address; !address.empty()) {
    TENSORCMP_ASSIGN_OR_RETURN(server->metrics_address_, service.metrics().Serve(address));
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
    server->addresses_.push_back(IsUnix(address) ? address : WithPort(address, ports[i]));
  }
  return server;
}

void Server::ReleaseMemoryIfIdle() {
  if (!service_.is_idle()) return;
  service_.read_buffers().Release();
  ReleaseFreedMemory();
}

bool Server::Drain(const std::function<bool()>& give_up) {
  server_->GetHealthCheckService()->Shutdown();
  service_.RefuseNewCalls();
  return AwaitIdle(service_.settings().drain_timeout, give_up);
}

Server::~Server() {
  if (server_ == nullptr) return;
  Drain([] { return true; });
  // Calls end with a status of ours first, which tells their clients that their handles are closed.
  service_.StopCalls();
  AwaitIdle(kLastBatchWait, [] { return false; });
  // Clients that watch the health never hang up, so this always takes its time.
  server_->Shutdown(std::chrono::system_clock::now() + kLastBytesWait);
  server_->Wait();
}

bool Server::AwaitIdle(Duration longest, const std::function<bool()>& give_up) const {
  const auto end = std::chrono::steady_clock::now() + longest;
  while (!service_.is_idle()) {
    if (std::chrono::steady_clock::now() >= end || give_up()) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return true;
}

}  // namespace tensorcmp
