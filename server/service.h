// The gRPC methods. Each hands its work to core and converts the status.
#pragma once

#include "kernels/backend.h"
#include "tensorcmp/v1/service.grpc.pb.h"

namespace tensorcmp {

class Service final : public v1::ComparisonService::WithCallbackMethod_CompareStream<
                          v1::ComparisonService::Service> {
 public:
  explicit Service(Backend& backend) : backend_(backend) {}

  grpc::Status Compare(grpc::ServerContext* context, const v1::CompareRequest* request,
                       v1::CompareResponse* response) override;

  using WithCallbackMethod_CompareStream::CompareStream;
  grpc::ServerBidiReactor<v1::CompareStreamRequest, v1::CompareStreamResponse>* CompareStream(
      grpc::CallbackServerContext* context) override;

 private:
  Backend& backend_;
};

}  // namespace tensorcmp
