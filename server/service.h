// Implements the gRPC methods: it admits or refuses each call, and records the outcome.
#pragma once

#include <atomic>

#include "core/sources/operand.h"
#include "server/metrics.h"
#include "server/read_buffers.h"
#include "server/server_stream.h"
#include "server/settings.h"
#include "server/slots.h"
#include "tensorcmp/v1/server_info.pb.h"
#include "tensorcmp/v1/service.grpc.pb.h"

namespace tensorcmp {

// The methods are generic ones, which get bytes and not messages. Otherwise gRPC would read a unary
// request before its token is checked and it has a slot, and parse any message whatever that costs.
using ServiceBase = v1::ComparisonService::WithGenericMethod_Compare<
    v1::ComparisonService::WithGenericMethod_CompareStream<
        v1::ComparisonService::WithGenericMethod_GetServerInfo<v1::ComparisonService::Service>>>;

class Service final : public ServiceBase, public grpc::CallbackGenericService {
 public:
  Service(Backend& backend, Settings settings);

  grpc::ServerGenericBidiReactor* CreateReactor(
      grpc::GenericCallbackServerContext* context) override;

  void RefuseNewCalls() { is_stopping_ = true; }
  // Ends each call with UNAVAILABLE, after the batch that it is running.
  void StopCalls() { stop_.request_stop(); }
  // Returns whether every call that got a slot has sent its status.
  bool is_idle() const { return call_token_.use_count() == 1; }

  const Settings& settings() const { return settings_; }
  Metrics& metrics() { return metrics_; }
  ReadBuffers& read_buffers() { return read_buffers_; }

 private:
  grpc::ServerGenericBidiReactor* AnswerInfo(grpc::ServerContextBase& context);
  // Both note a refusal in the record.
  absl::Status CheckToken(const grpc::ServerContextBase& context, CallRecord& record) const;
  absl::StatusOr<Slots::Slot> Admit(const grpc::ServerContextBase& context, CallRecord& record);
  Refusal RefusalOf(const absl::Status& final_status) const;  // The call was admitted.
  // Logs and counts a call. Its kernels must have ended and its handles must be closed.
  grpc::Status RecordCallEnd(const absl::Status& status, grpc::ServerContextBase& context,
                             CallRecord& record);

  Backend& backend_;
  const Settings settings_;
  Slots slots_;
  Metrics metrics_;
  ReadBuffers read_buffers_;
  std::atomic<bool> is_stopping_ = false;
  std::stop_source stop_;
  const std::shared_ptr<void> call_token_ = std::make_shared<int>();  // Each call has a copy.
};

// `access` says which routes this caller may use.
v1::GetServerInfoResponse DescribeServer(const Backend& backend, const Access& access,
                                         const Slots& slots, const Settings& settings);

// Decides what a caller may name outside its request. `peer` is like "ipv4:127.0.0.1:4711".
Access AccessFor(std::string_view peer, const Backend& backend, const Settings& settings);

}  // namespace tensorcmp
