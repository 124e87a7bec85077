// Runs one admitted Compare or CompareStream call, on a thread of its own.
#pragma once

#include "core/pass/comparison.h"
#include "server/metrics.h"
#include "server/server_stream.h"

namespace tensorcmp {

// The arguments must outlive it. A method returns only once its kernels end and its handles close.
class Call {
 public:
  Call(ServerStream& stream, Backend& backend, Access access, Metrics& metrics, CallRecord& record)
      : stream_(stream),
        backend_(backend),
        access_(std::move(access)),
        metrics_(metrics),
        record_(record) {}

  absl::Status Compare();
  absl::Status CompareStream();

 private:
  // Returns `if_none` if the client has already sent its last message.
  absl::Status Read(google::protobuf::Message& message, const absl::Status& if_none);
  absl::Status Send(const google::protobuf::Message& message);
  absl::Status Respond(const v1::CompareStreamResponse& response);
  void Count(const v1::Summary& summary);
  Comparison::BeforeBatch BeforeBatch();

  ServerStream& stream_;
  Backend& backend_;
  Access access_;
  Metrics& metrics_;
  CallRecord& record_;
  size_t unflushed_bytes_ = 0;
};

grpc::ByteBuffer Serialize(const google::protobuf::Message& message);

absl::Status DeadGpuError();

}  // namespace tensorcmp
