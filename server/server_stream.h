// The transport of one call, as blocking reads and writes that never wait for ever.
#pragma once

#include <grpcpp/generic/callback_generic_service.h>

#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>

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
    // How long the client may keep the call waiting without making progress.
    Duration idle_timeout;
    // If set, `heartbeat` is sent whenever nothing else has been for this long.
    std::optional<Duration> heartbeat_interval;
    grpc::ByteBuffer heartbeat;
    std::stop_token server_stop;
    std::shared_ptr<void> presence;  // Held until gRPC has finished with the call.
  };

  // It lives until both gRPC and the caller have let go. Nothing is read until Take is called.
  static std::shared_ptr<ServerStream> Make(grpc::CallbackServerContext& context, Options options);
  ServerStream(grpc::CallbackServerContext& context, Options options);

  // Sends the initial metadata, which tells the client to go on.
  void Accept() { StartSendInitialMetadata(); }
  // Waits for the next message. Empty once the client has sent its last.
  Received Take();
  bool HasInput();
  // Waits until the message has been sent.
  absl::Status Write(const grpc::ByteBuffer& message);
  // For long work to call now and then. An error means that it should stop.
  absl::Status KeepAlive();
  // Why the call was cancelled, once a method has said that it was. gRPC may have refused a
  // message.
  absl::Status CauseOfCancel();
  // The size of the messages taken so far.
  size_t received_bytes() const { return received_bytes_; }
  // The last call.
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
  void BeatIfDue(Lock& lock);
  Clock::time_point NextBeat() const;
  absl::Status Interruption() const;
  // `client_should` says what is being waited for.
  absl::Status Await(Lock& lock, const std::function<bool()>& holds,
                     std::string_view client_should);
  void NoteProgress();

  grpc::CallbackServerContext& context_;
  Options options_;
  std::shared_ptr<ServerStream> self_;
  // Guards `ended_`. It is held while a read starts, so that none starts after the finish.
  std::recursive_mutex start_mutex_;
  bool ended_ = false;
  size_t received_bytes_ = 0;

  std::mutex mutex_;  // Guards all that follows.
  std::condition_variable_any changed_;
  grpc::ByteBuffer outgoing_;
  std::deque<grpc::ByteBuffer> inbox_;
  size_t inbox_weight_ = 0;
  bool reading_ = false, writing_ = false, input_ended_ = false, cancelled_ = false;
  absl::Status read_failure_;
  std::optional<grpc::Status> status_after_write_;
  Clock::time_point last_sent_ = Clock::now();
  Clock::duration waited_{};  // For the client, since its last progress.
  size_t bytes_since_progress_ = 0;
};

}  // namespace tensorcmp
