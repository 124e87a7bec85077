#include "server/service.h"

#include <spdlog/spdlog.h>

#include "core/text.h"
#include "core/trailers.h"
#include "core/unary.h"
#include "server/access.h"
#include "server/info.h"
#include "server/stream_call.h"

namespace tensorcmp {

grpc::Status Service::Compare(grpc::ServerContext* context, const v1::CompareRequest* request,
                              v1::CompareResponse* response) {
  const auto work = [&]() -> absl::Status {
    TENSORCMP_ASSIGN_OR_RETURN(const Slots::Slot slot, slots_.Take());
    const auto is_cancelled = [context] { return context->IsCancelled(); };
    TENSORCMP_ASSIGN_OR_RETURN(*response,
                               CompareUnary(backend_, *request, is_cancelled,
                                            AccessFor(context->peer(), backend_, settings_)));
    return absl::OkStatus();
  };
  return Conclude("Compare", work(), *context);
}

grpc::ServerBidiReactor<v1::CompareStreamRequest, v1::CompareStreamResponse>*
Service::CompareStream(grpc::CallbackServerContext* context) {
  return StreamCall::Start(backend_, AccessFor(context->peer(), backend_, settings_), slots_.Take(),
                           [this, context](const absl::Status& end) {
                             return Conclude("CompareStream", end, *context);
                           });
}

grpc::Status Service::GetServerInfo(grpc::ServerContext* context,
                                    const v1::GetServerInfoRequest* /*request*/,
                                    v1::GetServerInfoResponse* response) {
  *response = DescribeServer(backend_, AccessFor(context->peer(), backend_, settings_), slots_);
  return grpc::Status::OK;
}

grpc::Status Service::Conclude(std::string_view method, const absl::Status& status,
                               grpc::ServerContextBase& context) const {
  if (!status.ok()) spdlog::warn("{} ended with {}", method, Printable(status.ToString()));
  if (backend_.is_dead()) settings_.on_dead_gpu();
  context.AddTrailingMetadata(kReleasedTrailer, "1");
  return {static_cast<grpc::StatusCode>(status.raw_code()), std::string(status.message())};
}

}  // namespace tensorcmp
