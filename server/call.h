// Runs one admitted Compare or CompareStream call, on a thread of its own.
#pragma once

#include "core/pass/comparison.h"
#include "server/metrics.h"
#include "server/server_stream.h"
#include "server/uploads.h"

namespace tensorcmp {

// The arguments must outlive it. A method returns only once its kernels end and its handles close.
class Call {
 public:
  // `store` may be null.
  Call(ServerStream& stream, Backend& backend, Access access, Store* store, Metrics& metrics,
       CallRecord& record);

  absl::Status Compare();
  absl::Status CompareStream();

 private:
  // Returns `if_none` if the client has already sent its last message.
  absl::Status Read(google::protobuf::Message& message, const absl::Status& if_none);
  absl::Status Send(const google::protobuf::Message& message);
  absl::Status Respond(const v1::CompareStreamResponse& response);
  absl::Status HandleForStore(const v1::CompareStreamRequest& request);
  void Count(const v1::Summary& summary);
  Comparison::BeforeBatch BeforeBatch();

  ServerStream& stream_;
  Backend& backend_;
  Access access_;
  Metrics& metrics_;
  CallRecord& record_;
  std::optional<Uploads> uploads_;
  size_t unflushed_bytes_ = 0;
};

grpc::ByteBuffer Serialize(const google::protobuf::Message& message);

absl::Status DeadGpuError();

}  // namespace tensorcmp
