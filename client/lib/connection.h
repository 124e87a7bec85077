// The channel to one server, and gRPC's statuses in the user's terms.
#pragma once

#include <grpcpp/channel.h>

#include <memory>
#include <string>

#include "kernels/status.h"
#include "tensorcmp/v1/service.grpc.pb.h"

namespace tensorcmp {

// Any thread may use it.
class Connection {
 public:
  explicit Connection(std::string address);

  // Checks the address and waits a few seconds for the first attempt to connect. If that attempt
  // failed, the call that follows gets gRPC's reason.
  absl::Status Open();
  absl::Status CheckHealth();
  absl::StatusOr<v1::GetServerInfoResponse> GetInfo();

  v1::ComparisonService::Stub& stub() { return stub_; }
  absl::Status FromGrpc(const grpc::Status& status) const;

 private:
  absl::Status Unavailable(std::string_view cause) const;

  std::string address_;
  std::shared_ptr<grpc::Channel> channel_;
  v1::ComparisonService::Stub stub_;
};

}  // namespace tensorcmp
