#include "client/lib/connection.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

#include <chrono>

#include "core/address.h"
#include "core/text.h"
#include "grpc/health/v1/health.grpc.pb.h"

namespace tensorcmp {
namespace {

constexpr std::chrono::seconds kConnectTimeout{4}, kReconnectWait{1}, kInfoTimeout{30};

std::shared_ptr<grpc::Channel> MakeChannel(const std::string& address) {
  grpc::ChannelArguments arguments;
  // A farm's http_proxy is for downloads; tensors should never go through it.
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  // Otherwise a client inherits the reconnection delay of an earlier one that found no server.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  // A long-lived client should find a restarted server at once, not after minutes.
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 200);
  // Only pings notice a frozen server.
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 20'000);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, 40'000);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  return grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments);
}

}  // namespace

Connection::Connection(std::string address)
    : address_(std::move(address)), channel_(MakeChannel(address_)), stub_(channel_) {}

absl::Status Connection::Open() {
  TENSORCMP_RETURN_IF_ERROR(CheckAddress(address_));
  const auto now = std::chrono::system_clock::now();
  auto state = channel_->GetState(true);
  // An earlier call's failure stays on show until an attempt succeeds.
  if (state == GRPC_CHANNEL_TRANSIENT_FAILURE) channel_->WaitForConnected(now + kReconnectWait);
  for (; state == GRPC_CHANNEL_IDLE || state == GRPC_CHANNEL_CONNECTING;
       state = channel_->GetState(true)) {
    if (!channel_->WaitForStateChange(state, now + kConnectTimeout)) {
      return Unavailable(absl::StrCat("no answer in ", kConnectTimeout.count(), " seconds"));
    }
  }
  return absl::OkStatus();
}

absl::Status Connection::CheckHealth() {
  TENSORCMP_RETURN_IF_ERROR(CheckAddress(address_));
  namespace health = grpc::health::v1;
  health::HealthCheckRequest request;
  request.set_service(v1::ComparisonService::service_full_name());
  health::HealthCheckResponse response;
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + kConnectTimeout);
  health::Health::Stub stub(channel_);
  TENSORCMP_RETURN_IF_ERROR(FromGrpc(stub.Check(&context, request, &response)));
  if (response.status() == health::HealthCheckResponse::SERVING) return absl::OkStatus();
  return absl::UnavailableError(
      absl::StrCat("the server at ", Printable(address_), " is not serving"));
}

absl::StatusOr<v1::GetServerInfoResponse> Connection::GetInfo() {
  v1::GetServerInfoResponse info;
  grpc::ClientContext context;
  context.set_deadline(std::chrono::system_clock::now() + kInfoTimeout);
  TENSORCMP_RETURN_IF_ERROR(FromGrpc(stub_.GetServerInfo(&context, {}, &info)));
  return info;
}

absl::Status Connection::FromGrpc(const grpc::Status& status) const {
  const std::string message = Printable(status.error_message());
  switch (status.error_code()) {
    case grpc::StatusCode::OK:
      return absl::OkStatus();
    case grpc::StatusCode::INVALID_ARGUMENT:
      return Invalid(message);
    case grpc::StatusCode::UNAVAILABLE:
      return Unavailable(message);
    default:
      break;
  }
  const auto code = static_cast<absl::StatusCode>(status.error_code());
  return {code, absl::StrCat("the call to ", Printable(address_), " ended with ",
                             absl::StatusCodeToString(code), message.empty() ? "" : ": ", message)};
}

absl::Status Connection::Unavailable(std::string_view cause) const {
  return absl::UnavailableError(
      absl::StrCat("the server at ", Printable(address_), " is not available: ", cause));
}

}  // namespace tensorcmp
