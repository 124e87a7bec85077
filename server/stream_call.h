// One CompareStream call.
#pragma once

#include <grpcpp/support/server_callback.h>

#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>

#include "core/sources/operand.h"
#include "server/slots.h"
#include "tensorcmp/v1/service.pb.h"

namespace tensorcmp {

// gRPC's threads read messages into a small inbox while a thread of the call's own compares them.
// So the network and the engine overlap, and the engine can tell whether more input is waiting: if
// it is, small pairs gather into one batch, and if not, their summaries go out at once.
class StreamCall final
    : public grpc::ServerBidiReactor<v1::CompareStreamRequest, v1::CompareStreamResponse> {
 public:
  // Turns the call's result into its status, once it holds no handle and no slot.
  using Conclude = std::function<grpc::Status(const absl::Status&)>;

  // Without a slot, the call ends before it reads anything. It frees itself once gRPC and its own
  // thread have both finished with it.
  static StreamCall* Start(Backend& backend, Access access, absl::StatusOr<Slots::Slot> slot,
                           Conclude conclude);

  void OnReadDone(bool ok) override;
  void OnWriteDone(bool ok) override;
  void OnCancel() override;
  void OnDone() override;

 private:
  using Request = std::shared_ptr<v1::CompareStreamRequest>;

  absl::Status Work(Backend& backend, const Access& access);
  void ReadIfRoom();
  bool InboxIsEmpty();
  // Waits for the next message.
  absl::StatusOr<Request> Take();
  // Waits until the response has been sent.
  absl::Status Write(const v1::CompareStreamResponse& response);
  absl::Status CheckCancelled();
  void End(const grpc::Status& status);

  std::shared_ptr<StreamCall> self_;
  // Held while starting a read or finishing, so that no read starts after the finish.
  std::recursive_mutex start_mutex_;
  bool ended_ = false;

  std::mutex mutex_;  // Guards all that follows.
  std::condition_variable changed_;
  Request incoming_;  // Set while a read is under way.
  std::deque<Request> inbox_;
  size_t inbox_bytes_ = 0;
  bool input_ended_ = false;
  bool writing_ = false;
  bool cancelled_ = false;
};

}  // namespace tensorcmp
