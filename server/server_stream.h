// Wraps one call's transport in blocking reads and writes that never wait for ever.
#pragma once

#include <grpcpp/generic/callback_generic_service.h>

#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>

#include "absl/base/thread_annotations.h"
#include "base/duration.h"
#include "server/receive.h"

namespace tensorcmp {

// gRPC's threads read messages into a small inbox while the call's own thread compares them. So
// the network and the engine overlap, and the engine can tell whether more input is waiting: if it
// is, small pairs gather into one batch, and if not, their summaries go out at once.
//
// Apart from gRPC's reactions, one thread at a time may use it.
class ServerStream final : public grpc::ServerGenericBidiReactor,
                           public std::enable_shared_from_this<ServerStream> {
 public:
  struct Options {
    // The client may keep the call waiting for this long without making progress.
    Duration idle_timeout;
    // If set, `heartbeat` is sent whenever nothing else has been for this long.
    std::optional<Duration> heartbeat_interval;
    grpc::ByteBuffer heartbeat;
    std::stop_token server_stop;
    std::shared_ptr<void> call_token;  // It is held until gRPC has finished with the call.
  };

  // The stream lives until both gRPC and the caller let go. It reads nothing before the first Take.
  static std::shared_ptr<ServerStream> Make(grpc::CallbackServerContext& context, Options options);
  ServerStream(grpc::CallbackServerContext& context, Options options)
      : context_(context), options_(std::move(options)) {}

  // Sends the initial metadata, which tells the client to go on.
  void Accept() { StartSendInitialMetadata(); }
  // Waits for the next message. Returns nullopt once the client has sent its last.
  Received Take();
  bool HasInput();
  // Waits until the message has been sent.
  absl::Status Write(const grpc::ByteBuffer& message);
  // Long work should call this now and then, and stop if it returns an error.
  absl::Status KeepAlive();
  // Explains a CANCELLED from another method, whose real cause may be a message that gRPC refused.
  absl::Status CauseOfCancel();
  size_t received_bytes() const { return received_bytes_; }
  // Sends the status. No other call may follow.
  void End(const grpc::Status& status);

  void OnWriteDone(bool ok) override;
  void OnCancel() override;
  void OnDone() override;

 private:
  using Clock = std::chrono::steady_clock;
  using Lock = std::unique_lock<std::mutex>;

  void ReadIfRoom();
  void OnReceived(Received received);
  void StartSending(Lock& lock, const grpc::ByteBuffer& message);
  void SendHeartbeatIfDue(Lock& lock);
  Clock::time_point NextHeartbeatTime() const;
  absl::Status CheckInterrupted() const;
  // Waits until `is_ready`. The timeout's message names `client_should` as what was awaited.
  absl::Status Await(Lock& lock, const std::function<bool()>& is_ready,
                     std::string_view client_should);
  void ResetIdleTimer();

  grpc::CallbackServerContext& context_;
  Options options_;
  std::shared_ptr<ServerStream> self_;
  // This is held while a read starts, so that none starts after the finish.
  std::recursive_mutex start_mutex_;
  bool ended_ ABSL_GUARDED_BY(start_mutex_) = false;
  size_t received_bytes_ = 0;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  grpc::ByteBuffer outgoing_ ABSL_GUARDED_BY(mutex_);
  std::deque<grpc::ByteBuffer> inbox_ ABSL_GUARDED_BY(mutex_);
  size_t inbox_cost_ ABSL_GUARDED_BY(mutex_) = 0;
  bool reading_ ABSL_GUARDED_BY(mutex_) = false;
  bool writing_ ABSL_GUARDED_BY(mutex_) = false;
  bool input_ended_ ABSL_GUARDED_BY(mutex_) = false;
  bool cancelled_ ABSL_GUARDED_BY(mutex_) = false;
  absl::Status read_failure_ ABSL_GUARDED_BY(mutex_);
  std::optional<grpc::Status> status_after_write_ ABSL_GUARDED_BY(mutex_);
  Clock::time_point last_sent_ ABSL_GUARDED_BY(mutex_) = Clock::now();
  // The call has waited this long for the client since its last progress.
  Clock::duration waited_ ABSL_GUARDED_BY(mutex_) = {};
  size_t bytes_since_progress_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace tensorcmp
