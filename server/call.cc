#include "server/call.h"

#include <grpcpp/support/proto_buffer_reader.h>

#include "core/pass/unary.h"
#include "core/wire/known_fields.h"
#include "net/entry_count.h"

namespace tensorcmp {

grpc::ByteBuffer Serialize(const google::protobuf::Message& message) {
  const grpc::Slice bytes(message.SerializeAsString());
  return {&bytes, 1};
}

absl::Status DeadGpuError() {
  return absl::InternalError("a CUDA error has left the GPU unusable until the server restarts");
}

Call::Call(ServerStream& stream, Backend& backend, Access access, Store* store, Metrics& metrics,
           CallRecord& record)
    : stream_(stream),
      backend_(backend),
      access_(std::move(access)),
      metrics_(metrics),
      record_(record) {
  if (store == nullptr) return;
  access_.open_stored = std::bind_front(&Uploads::Read, &uploads_.emplace(*store));
}

absl::Status Call::Compare() {
  v1::CompareRequest request;
  TENSORCMP_RETURN_IF_ERROR(Read(request, Invalid("the call has no request")));
  TENSORCMP_ASSIGN_OR_RETURN(const Report report,
                             CompareUnary(backend_, request, BeforeBatch(), access_));
  TENSORCMP_RETURN_IF_ERROR(Send(report));
  for (const v1::Summary& summary : report.summaries()) Count(summary);
  record_.verdict = report.verdict();
  return absl::OkStatus();
}

absl::Status Call::CompareStream() {
  // A batch keeps its messages alive, so this limit is part of a slot's memory cost.
  constexpr size_t kMaxUnflushedBytes = 4 << 20;
  Comparison comparison(backend_,
                        {[this](const auto& response) { return Respond(response); }, BeforeBatch()},
                        access_);
  const absl::Status unfinished = absl::AbortedError("the stream ended without finish");
  while (true) {
    if (!stream_.HasInput() || unflushed_bytes_ >= kMaxUnflushedBytes) {
      unflushed_bytes_ = 0;
      TENSORCMP_RETURN_IF_ERROR(comparison.Flush());
    }
    const auto request = std::make_shared<v1::CompareStreamRequest>();
    TENSORCMP_RETURN_IF_ERROR(Read(*request, unfinished));
    const bool is_for_store = uploads_ && (request->has_lookup() || request->has_upload());
    TENSORCMP_RETURN_IF_ERROR(is_for_store ? HandleForStore(*request) : comparison.Handle(request));
    if (uploads_ && request->has_header()) uploads_->Forget();
    if (request->has_finish()) return absl::OkStatus();
    TENSORCMP_RETURN_IF_ERROR(stream_.KeepAlive());
  }
}

absl::Status Call::HandleForStore(const v1::CompareStreamRequest& request) {
  TENSORCMP_RETURN_IF_ERROR(CheckOwnFieldsKnown(request));
  if (request.has_upload()) {
    const int64_t bytes = std::ssize(request.upload().data());
    record_.uploaded_bytes += bytes;
    metrics_.CountUpload(bytes);
    return uploads_->Take(request.upload());
  }
  v1::CompareStreamResponse response;
  TENSORCMP_ASSIGN_OR_RETURN(*response.mutable_absent(), uploads_->FindAbsent(request.lookup()));
  return Send(response);
}

absl::Status Call::Read(google::protobuf::Message& message, const absl::Status& if_none) {
  TENSORCMP_ASSIGN_OR_RETURN(std::optional<grpc::ByteBuffer> bytes, stream_.Take());
  if (!bytes) return if_none;
  const google::protobuf::Descriptor& type = *message.GetDescriptor();
  if (!bytes->Valid()) return MalformedError(type);
  unflushed_bytes_ += bytes->Length();
  {
    grpc::ProtoBufferReader reader(&*bytes);
    TENSORCMP_RETURN_IF_ERROR(CheckEntryCount(reader, type));
  }
  grpc::ProtoBufferReader reader(&*bytes);
  return message.ParseFromZeroCopyStream(&reader) ? absl::OkStatus() : MalformedError(type);
}

absl::Status Call::Send(const google::protobuf::Message& message) {
  return backend_.is_dead() ? DeadGpuError() : stream_.Write(Serialize(message));
}

absl::Status Call::Respond(const v1::CompareStreamResponse& response) {
  // A handle cannot be opened on a GPU that has died while idle, and that is not the pair's fault.
  if (response.summary().error().reason() == v1::ERROR_REASON_DEVICE_HANDLE) backend_.Probe();
  TENSORCMP_RETURN_IF_ERROR(Send(response));
  if (response.has_summary()) Count(response.summary());
  if (response.has_outcome()) record_.verdict = response.outcome().verdict();
  return absl::OkStatus();
}

void Call::Count(const v1::Summary& summary) {
  record_.Add(summary);
  metrics_.CountPair(summary.verdict());
}

Comparison::BeforeBatch Call::BeforeBatch() {
  return [this](const Batch& batch) -> absl::Status {
    TENSORCMP_RETURN_IF_ERROR(stream_.KeepAlive());
    metrics_.CountBytes(batch.bytes_by_route);
    std::ranges::transform(record_.bytes_by_route, batch.bytes_by_route,
                           record_.bytes_by_route.begin(), std::plus());
    return absl::OkStatus();
  };
}

}  // namespace tensorcmp
