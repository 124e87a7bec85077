// Manages the channel to a client's servers, and translates gRPC's statuses for the user.
#pragma once

#include <grpcpp/channel.h>
#include <grpcpp/client_context.h>

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>

#include "absl/base/thread_annotations.h"
#include "base/status.h"
#include "client/lib/remote_options.h"
#include "tensorcmp/v1/service.grpc.pb.h"

namespace tensorcmp {

// Gives each call to the next healthy server.
struct Channel {
  void Authorize(grpc::ClientContext& context) const;

  std::shared_ptr<grpc::Channel> channel;
  std::unique_ptr<v1::ComparisonService::Stub> stub = v1::ComparisonService::NewStub(channel);
  std::string token;
};

// The class is thread-safe.
class Connection {
 public:
  Connection(std::string address, RemoteOptions options)
      : address_(std::move(address)), options_(std::move(options)) {}

  // Checks the address and the credentials, and waits a few seconds for the first attempts to
  // connect. If those failed, the call that follows gets gRPC's reason.
  // Each `lane` has connections of its own.
  absl::StatusOr<std::shared_ptr<Channel>> Open(const std::stop_token& stop = {}, size_t lane = 0);
  // Makes the next Open start afresh. An old channel keeps choosing a server that froze after it
  // connected, while a new one never finishes connecting to it.
  void Discard(const std::shared_ptr<Channel>& channel);

  absl::Status CheckHealth();
  absl::StatusOr<v1::GetServerInfoResponse> GetInfo(const std::stop_token& stop = {});
  // Returns GetInfo's latest answer, or null.
  std::shared_ptr<const v1::GetServerInfoResponse> last_info();

  // Returns whether a server has ever been ready, or has been slow to connect as a crowded one is.
  // If not, the address or the credentials are probably wrong.
  bool may_have_server() const { return has_reached_server_ || has_been_slow_; }
  const std::string& address() const { return address_; }
  const RemoteOptions& options() const { return options_; }
  absl::Status FromGrpc(const grpc::Status& status);
  absl::Status Unavailable(std::string_view cause) const;

 private:
  absl::StatusOr<std::shared_ptr<Channel>> MakeChannel() const;
  std::string ConnectionAdvice(std::string_view reason) const;

  const std::string address_;
  const RemoteOptions options_;
  std::atomic<bool> has_reached_server_ = false, has_been_slow_ = false;
  std::mutex mutex_;
  std::map<size_t, std::shared_ptr<Channel>> by_lane_ ABSL_GUARDED_BY(mutex_);
  std::shared_ptr<const v1::GetServerInfoResponse> last_info_ ABSL_GUARDED_BY(mutex_);
};

// Turns addresses into the one target that gRPC balances over.
// `addresses` come from ParseAddresses. gRPC resolves a single name itself, repeatedly. Its lists
// take no names, so those are resolved here, and left out if that fails.
absl::StatusOr<std::string> MakeTarget(std::span<const std::string> addresses);

}  // namespace tensorcmp
