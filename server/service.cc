#include "server/service.h"

#include <spdlog/spdlog.h>

#include "core/text.h"
#include "core/unary.h"
#include "server/stream_call.h"

namespace tensorcmp {

grpc::Status Service::Compare(grpc::ServerContext* context, const v1::CompareRequest* request,
                              v1::CompareResponse* response) {
  absl::StatusOr<Report> report =
      CompareUnary(backend_, *request, [context] { return context->IsCancelled(); });
  if (report.ok()) {
    *response = *std::move(report);
    return grpc::Status::OK;
  }
  spdlog::warn("Compare ended with {}", Printable(report.status().ToString()));
  return ToGrpc(report.status());
}

grpc::ServerBidiReactor<v1::CompareStreamRequest, v1::CompareStreamResponse>*
Service::CompareStream(grpc::CallbackServerContext* /*context*/) {
  return StreamCall::Start(backend_);
}

}  // namespace tensorcmp
