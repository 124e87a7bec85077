// Receives a call's messages, and tells a refused one from a cancel.
//
// gRPC itself refuses a message that is too large. Its C++ API shows that as a cancel, and the
// cause goes only to a tracer, beside the address of the operation. So reads are started here,
// through the C API, where that address is known.
#pragma once

#include <grpcpp/server_context.h>
#include <grpcpp/support/byte_buffer.h>

#include <functional>
#include <optional>
#include <string_view>

#include "base/status.h"

namespace tensorcmp {

// Holds the next message, or nullopt after the client's last. An error means that the call is over.
using Received = absl::StatusOr<std::optional<grpc::ByteBuffer>>;

// A call may have one read under way. `done` runs on a gRPC thread, and may outlive the context.
void StartReceiving(grpc::ServerContextBase& context, std::function<void(Received)> done);

// Turns the tracer on. Every line that gRPC logs must then go to ConsumeTracerLine.
void TraceFailedReads();
// Returns whether the line was the tracer's, and so is not for the log.
bool ConsumeTracerLine(std::string_view line);

}  // namespace tensorcmp
