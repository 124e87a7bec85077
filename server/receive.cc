#include "server/receive.h"

#include <grpc/byte_buffer.h>
#include <grpc/byte_buffer_reader.h>
#include <grpc/grpc.h>

#include <mutex>
#include <unordered_map>

#include "absl/base/thread_annotations.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace tensorcmp {
namespace {

struct PendingRead : grpc_completion_queue_functor {
  grpc_call* call;
  std::function<void(Received)> done;
  grpc_byte_buffer* message = nullptr;
  absl::Status refusal;
};

struct PendingReads {
  std::mutex mutex;  // It also guards the refusal of each read in the map.
  std::unordered_map<uintptr_t, std::unique_ptr<PendingRead>> by_address ABSL_GUARDED_BY(mutex);
};

// It is never destroyed, since gRPC's threads may outlive main.
PendingReads& Pending() {
  static auto* const reads = new PendingReads;
  return *reads;
}

grpc::ByteBuffer Adopt(grpc_byte_buffer* message) {
  std::vector<grpc::Slice> slices;
  grpc_byte_buffer_reader reader;
  grpc_byte_buffer_reader_init(&reader, message);
  for (grpc_slice slice; grpc_byte_buffer_reader_next(&reader, &slice) != 0;) {
    slices.emplace_back(slice, grpc::Slice::STEAL_REF);
  }
  grpc_byte_buffer_reader_destroy(&reader);
  grpc_byte_buffer_destroy(message);
  return {slices.data(), slices.size()};
}

void OnReceived(grpc_completion_queue_functor* functor, int ok) {
  std::unique_lock lock(Pending().mutex);
  const auto node = Pending().by_address.extract(reinterpret_cast<uintptr_t>(functor));
  lock.unlock();
  const PendingRead& read = *node.mapped();
  if (read.message != nullptr) {
    read.done(Adopt(read.message));
  } else if (!read.refusal.ok()) {
    read.done(read.refusal);
  } else if (ok == 0 || grpc_call_failed_before_recv_message(read.call) != 0) {
    read.done(absl::CancelledError("the call was cancelled"));
  } else {
    read.done(std::nullopt);
  }
  grpc_call_unref(read.call);
}

}  // namespace

void StartReceiving(grpc::ServerContextBase& context, std::function<void(Received)> done) {
  auto owner = std::make_unique<PendingRead>(
      PendingRead{{.functor_run = OnReceived}, context.c_call(), std::move(done)});
  PendingRead* const read = owner.get();
  {
    const std::scoped_lock lock(Pending().mutex);
    Pending().by_address.emplace(reinterpret_cast<uintptr_t>(read), std::move(owner));
  }
  grpc_call_ref(read->call);
  const grpc_op operation{.op = GRPC_OP_RECV_MESSAGE, .data = {.recv_message = {&read->message}}};
  if (grpc_call_start_batch(read->call, &operation, 1, read, nullptr) != GRPC_CALL_OK) {
    OnReceived(read, 0);
  }
}

void TraceFailedReads() { grpc_tracer_set_enabled("op_failure", 1); }

// Operation failed: tag=0x5632, error=RESOURCE_EXHAUSTED:SERVER: Received message ... {stream_id:1}
bool ConsumeTracerLine(std::string_view line) {
  if (!absl::ConsumePrefix(&line, "Operation failed: tag=")) return false;
  const std::pair<std::string_view, std::string_view> parts =
      absl::StrSplit(line, ", error=RESOURCE_EXHAUSTED:SERVER: ");
  uintptr_t address = 0;
  if (!absl::SimpleHexAtoi(parts.first, &address)) return true;
  const std::scoped_lock lock(Pending().mutex);
  if (const auto read = Pending().by_address.find(address); read != Pending().by_address.end()) {
    read->second->refusal =
        absl::ResourceExhaustedError(parts.second.substr(0, parts.second.find(" {")));
  }
  return true;
}

}  // namespace tensorcmp
