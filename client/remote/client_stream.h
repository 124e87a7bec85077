// Wraps one CompareStream call's transport in waits that another thread can always end.
#pragma once

#include <grpcpp/support/client_callback.h>

#include <array>
#include <condition_variable>
#include <functional>

#include "absl/base/thread_annotations.h"
#include "client/remote/connection.h"

namespace tensorcmp {

// Holds what a server says of itself when it gives a call a slot.
struct Admission {
  std::string machine, hardware;
  int64_t store_bytes = 0;  // It is 0 if the server has no store.
};

// A cancel does not end a write that is stuck in a frozen server's full socket, so gRPC's
// synchronous API could hang for ever. Here such a call is left to free itself if it ever ends.
//
// One thread writes and waits, and any other may call ConsumeActivity or Abandon.
class ClientStream final
    : public grpc::ClientBidiReactor<v1::CompareStreamRequest, v1::CompareStreamResponse> {
 public:
  struct Deleter {
    void operator()(ClientStream* stream) const;
  };
  using Owner = std::unique_ptr<ClientStream, Deleter>;

  struct FinalStatus {
    grpc::Status status;
    bool is_from_server = false;  // It is false if gRPC made the status up for a lost connection.
  };

  // It runs on gRPC's threads, for one response at a time, and never after Close has returned.
  using OnResponse = std::function<void(v1::CompareStreamResponse&)>;

  static Owner Open(std::shared_ptr<Channel> channel, Duration heartbeat, OnResponse on_response);

  // Waits for a slot. Returns nullopt if the call is refused.
  std::optional<Admission> AwaitAdmission();
  // Returns the message for the next Write. It may hold an earlier one, whose memory is reused.
  v1::CompareStreamRequest& request() { return requests_[writes_ % requests_.size()]; }
  // Waits for the previous write, and starts this one. Returns false if the call is over.
  bool Write();
  // Waits for a response after which `is_done` holds. Returns false if the call is over before
  // that.
  bool AwaitResponses(const std::function<bool()>& is_done);
  bool has_read_all() const { return has_read_all_; }
  // Half-closes, and waits for the status. Call it once.
  FinalStatus Close(Duration longest = Duration::max());

  // Cancels the call, and ends every wait.
  void Abandon();
  // Returns whether the server has sent anything since the last check, or owes us nothing more.
  bool ConsumeActivity();

  void OnReadInitialMetadataDone(bool ok) override;
  void OnReadDone(bool ok) override;
  void OnWriteDone(bool ok) override;
  void OnDone(const grpc::Status& status) override;

 private:
  explicit ClientStream(std::shared_ptr<Channel> channel) : channel_(std::move(channel)) {}

  const std::shared_ptr<Channel> channel_;
  grpc::ClientContext context_;
  std::array<v1::CompareStreamRequest, 2> requests_;  // One is filled while the other is sent.
  size_t writes_ = 0;
  v1::CompareStreamResponse response_;
  std::atomic<bool> has_heard_ = false, has_read_all_ = false;

  std::mutex mutex_;
  std::condition_variable changed_;
  bool has_headers_ ABSL_GUARDED_BY(mutex_) = false;
  bool is_writing_ ABSL_GUARDED_BY(mutex_) = false;
  bool write_failed_ ABSL_GUARDED_BY(mutex_) = false;
  bool is_closing_ ABSL_GUARDED_BY(mutex_) = false;
  bool is_abandoned_ ABSL_GUARDED_BY(mutex_) = false;
  bool is_orphan_ ABSL_GUARDED_BY(mutex_) = false;
  std::optional<Admission> admission_ ABSL_GUARDED_BY(mutex_);
  std::optional<grpc::Status> status_ ABSL_GUARDED_BY(mutex_);
  OnResponse on_response_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tensorcmp
