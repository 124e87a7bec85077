#include "client/remote/connection.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

#include <random>
#include <thread>

#include "absl/strings/match.h"
#include "base/text.h"
#include "grpc/health/v1/health.grpc.pb.h"
#include "net/address.h"
#include "net/metadata.h"

namespace tensorcmp {
namespace {

using Clock = std::chrono::system_clock;  // gRPC takes no other clock.

constexpr std::chrono::seconds kConnectTimeout{4};
// Checks are rare, since a thousand waiting clients on one machine must leave its server some CPU.
constexpr Duration kStopCheckInterval{1000};
// Without this wait, every short-lived client would call the server that is quickest to connect.
constexpr Duration kWaitForOtherServers{10};

constexpr char kServiceConfig[] = R"({"loadBalancingConfig": [{"round_robin": {}}],
    "healthCheckConfig": {"serviceName": "tensorcmp.v1.ComparisonService"}})";

bool MayHaveManyServers(std::string_view address) {
  return absl::StrContains(address, ',') || !IsLocal(address);
}

grpc::Status AskForInfo(Channel& channel, Duration longest, const std::stop_token& stop,
                        v1::GetServerInfoResponse& info) {
  grpc::ClientContext context;
  channel.Authorize(context);
  context.set_deadline(Clock::now() + longest);
  const std::stop_callback cancel(stop, [&context] { context.TryCancel(); });
  return channel.stub->GetServerInfo(&context, {}, &info);
}

// A Unix socket with a full queue refuses at once, where TCP would keep the client waiting. gRPC
// takes that for a connection, and fails on its first read or write.
bool SaysQueueIsFull(std::string_view reason) {
  return absl::StrContains(reason, "not connected") ||
         absl::StrContains(reason, "recvmsg:Invalid argument");
}

bool UsesTls(const RemoteOptions& options) {
  const TlsFiles& files = options.tls_files;
  return options.tls || !options.tls_name.empty() || !files.authority.empty() ||
         !files.certificate.empty() || !files.key.empty();
}

grpc::ChannelArguments CommonArguments() {
  grpc::ChannelArguments arguments;
  arguments.SetServiceConfigJSON(kServiceConfig);
  arguments.SetInt(GRPC_ARG_SERVICE_CONFIG_DISABLE_RESOLUTION, 1);
  // A farm's http_proxy is for downloads; tensors should never go through it.
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  // Otherwise a new channel inherits the connections and the delays of an earlier one.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  // A long-lived client should find a restarted or a new server in seconds, not in minutes.
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 2000);
  arguments.SetInt(GRPC_ARG_DNS_MIN_TIME_BETWEEN_RESOLUTIONS_MS, 2000);
  // The health check is a call that never ends, which costs the server memory for each client.
  arguments.SetInt(GRPC_ARG_CLIENT_IDLE_TIMEOUT_MS, 10'000);
  return arguments;
}

}  // namespace

void Channel::Authorize(grpc::ClientContext& context) const {
  if (!token.empty()) context.AddMetadata(kAuthorizationHeader, kBearerPrefix + token);
}

absl::StatusOr<std::shared_ptr<Channel>> Connection::MakeChannel() const {
  TENSORCMP_ASSIGN_OR_RETURN(const std::vector<std::string> addresses, ParseAddresses(address_));
  std::string token;
  if (!options_.token_file.empty()) {
    TENSORCMP_ASSIGN_OR_RETURN(token, ReadToken(options_.token_file));
  }
  grpc::ChannelArguments arguments = CommonArguments();
  std::shared_ptr<grpc::ChannelCredentials> credentials = grpc::InsecureChannelCredentials();
  if (UsesTls(options_) && !IsUnix(addresses[0])) {
    TENSORCMP_ASSIGN_OR_RETURN(const TlsFiles pem, ReadTlsFiles(options_.tls_files));
    credentials = grpc::SslCredentials({pem.authority, pem.key, pem.certificate});
    arguments.SetString(GRPC_ARG_DEFAULT_AUTHORITY,
                        options_.tls_name.empty() ? addresses[0] : options_.tls_name);
  }
  const absl::StatusOr<std::string> target = MakeTarget(addresses);
  if (!target.ok()) return Unavailable(target.status().message());
  auto channel = grpc::CreateCustomChannel(*target, credentials, arguments);
  return std::make_shared<Channel>(Channel{.channel = channel, .token = std::move(token)});
}

absl::StatusOr<std::shared_ptr<Channel>> Connection::Open(const std::stop_token& stop,
                                                          size_t lane) {
  std::unique_lock lock(mutex_);
  std::shared_ptr<Channel>& current = by_lane_[lane];
  // A channel whose servers have all failed would show that failure until its next attempt.
  if (current == nullptr || current->channel->GetState(false) == GRPC_CHANNEL_TRANSIENT_FAILURE) {
    TENSORCMP_ASSIGN_OR_RETURN(current, MakeChannel());
  }
  std::shared_ptr<Channel> opened = current;
  lock.unlock();

  const Clock::time_point end = Clock::now() + kConnectTimeout;
  auto state = opened->channel->GetState(true);
  const bool was_ready = state == GRPC_CHANNEL_READY;
  for (; state == GRPC_CHANNEL_IDLE || state == GRPC_CHANNEL_CONNECTING;
       state = opened->channel->GetState(true)) {
    if (stop.stop_requested() || Clock::now() >= end) {
      if (!stop.stop_requested()) has_been_slow_ = true;
      return Unavailable(absl::StrCat("no answer in ", kConnectTimeout.count(), " seconds"));
    }
    opened->channel->WaitForStateChange(state, Clock::now() + kStopCheckInterval);
  }
  if (state != GRPC_CHANNEL_READY) return opened;
  has_reached_server_ = true;
  if (!was_ready && MayHaveManyServers(address_)) std::this_thread::sleep_for(kWaitForOtherServers);
  return opened;
}

void Connection::Discard(const std::shared_ptr<Channel>& channel) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(by_lane_, [&](const auto& entry) { return entry.second == channel; });
}

absl::Status Connection::CheckHealth() {
  TENSORCMP_ASSIGN_OR_RETURN(const std::shared_ptr<Channel> channel, Open());
  namespace health = grpc::health::v1;
  health::HealthCheckRequest request;
  request.set_service(v1::ComparisonService::service_full_name());
  health::HealthCheckResponse response;
  grpc::ClientContext context;
  context.set_deadline(Clock::now() + kConnectTimeout);
  health::Health::Stub stub(channel->channel);
  TENSORCMP_RETURN_IF_ERROR(FromGrpc(stub.Check(&context, request, &response)));
  if (response.status() == health::HealthCheckResponse::SERVING) return absl::OkStatus();
  return Unavailable("it is not serving");
}

absl::StatusOr<v1::GetServerInfoResponse> Connection::GetInfo(const std::stop_token& stop) {
  TENSORCMP_ASSIGN_OR_RETURN(const std::shared_ptr<Channel> channel, Open(stop));
  v1::GetServerInfoResponse info;
  grpc::Status status = AskForInfo(*channel, options_.silence, stop, info);
  // This takes a turn of the round robin. If it always took just one before a comparison, every
  // second server of an even pool would get none.
  if (status.ok() && MayHaveManyServers(address_) && std::random_device()() % 2 == 0) {
    status = AskForInfo(*channel, options_.silence, stop, info);
  }
  if (status.error_code() == grpc::StatusCode::DEADLINE_EXCEEDED) {
    Discard(channel);
    return Unavailable("no answer in " + DurationText(options_.silence));
  }
  TENSORCMP_RETURN_IF_ERROR(FromGrpc(status));
  const std::scoped_lock lock(mutex_);
  last_info_ = std::make_shared<const v1::GetServerInfoResponse>(info);
  return info;
}

std::shared_ptr<const v1::GetServerInfoResponse> Connection::last_info() {
  const std::scoped_lock lock(mutex_);
  return last_info_;
}

absl::Status Connection::FromGrpc(const grpc::Status& status) {
  const std::string message = Printable(status.error_message());
  if (status.ok()) return absl::OkStatus();
  if (status.error_code() == grpc::INVALID_ARGUMENT) return Invalid(message);
  if (status.error_code() == grpc::UNAVAILABLE) {
    if (!IsUnix(address_) || !SaysQueueIsFull(message)) {
      return Unavailable(message + ConnectionAdvice(message));
    }
    has_been_slow_ = true;
    return Unavailable("too many clients are connecting to it");
  }
  const auto code = static_cast<absl::StatusCode>(status.error_code());
  return {code, absl::StrCat("the call to ", Printable(address_), " ended with ",
                             absl::StatusCodeToString(code), message.empty() ? "" : ": ", message)};
}

// A side that dislikes the other's TLS just hangs up, so gRPC cannot give the cause.
std::string Connection::ConnectionAdvice(std::string_view reason) const {
  if (absl::StrContains(reason, "backend unhealthy")) return "; it is not serving";
  const bool hung_up = absl::StrContains(reason, "backends failing") &&
                       !absl::StrContains(reason, "Connection refused") &&
                       !absl::StrContains(reason, "unreachable") && !IsUnix(address_);
  if (!hung_up || may_have_server()) return "";
  return UsesTls(options_) ? "; check that it uses TLS, that --tls-ca and --tls-name fit its "
                             "certificate, and whether it needs --tls-cert"
                           : "; if it uses TLS, give --tls-ca or --tls";
}

absl::Status Connection::Unavailable(std::string_view cause) const {
  return absl::UnavailableError(
      absl::StrCat("the server at ", Printable(address_), " is not available: ", cause));
}

}  // namespace tensorcmp
