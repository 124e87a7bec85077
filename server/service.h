// The gRPC methods. Each hands its work to core and converts the status.
#pragma once

#include "server/settings.h"
#include "server/slots.h"
#include "tensorcmp/v1/service.grpc.pb.h"

namespace tensorcmp {

class Service final : public v1::ComparisonService::WithCallbackMethod_CompareStream<
                          v1::ComparisonService::Service> {
 public:
  Service(Backend& backend, Settings settings)
      : backend_(backend), settings_(std::move(settings)), slots_(settings_.slots) {}

  grpc::Status Compare(grpc::ServerContext* context, const v1::CompareRequest* request,
                       v1::CompareResponse* response) override;

  using WithCallbackMethod_CompareStream::CompareStream;
  grpc::ServerBidiReactor<v1::CompareStreamRequest, v1::CompareStreamResponse>* CompareStream(
      grpc::CallbackServerContext* context) override;

  grpc::Status GetServerInfo(grpc::ServerContext* context, const v1::GetServerInfoRequest* request,
                             v1::GetServerInfoResponse* response) override;

 private:
  // The last step of a comparing call, once its kernels have ended and its handles are closed.
  grpc::Status Conclude(std::string_view method, const absl::Status& status,
                        grpc::ServerContextBase& context) const;

  Backend& backend_;
  const Settings settings_;
  Slots slots_;
};

}  // namespace tensorcmp
