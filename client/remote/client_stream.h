// The transport of one CompareStream call, as waits that another thread can always end.
#pragma once

#include <grpcpp/support/client_callback.h>

#include <array>
#include <condition_variable>
#include <functional>

#include "client/remote/connection.h"

namespace tensorcmp {

// A cancel does not end a write that is stuck in a frozen server's full socket, so gRPC's
// synchronous API could hang for ever. Here such a call is left to free itself if it ever ends.
//
// One thread writes and waits, and any other may look or call Abandon.
class ClientStream final
    : public grpc::ClientBidiReactor<v1::CompareStreamRequest, v1::CompareStreamResponse> {
 public:
  struct Drop {
    void operator()(ClientStream* stream) const;
  };
  using Owner = std::unique_ptr<ClientStream, Drop>;

  struct Ending {
    grpc::Status status;
    bool is_from_server = false;  // And not made up for a lost connection.
  };

  // It runs on gRPC's threads, for one response at a time, and never after Close has returned.
  using OnResponse = std::function<void(v1::CompareStreamResponse&)>;

  // Starts the call.
  static Owner Open(std::shared_ptr<Channel> channel, Duration heartbeat, OnResponse on_response);

  // Waits until the server has given the call a slot, and returns its machine. Empty if refused.
  std::optional<std::string> AwaitAdmission();
  // For the next Write. It may hold an earlier message, whose memory can be used again.
  v1::CompareStreamRequest& request() { return requests_[writes_ % requests_.size()]; }
  // Waits for the previous write, and starts this one. Returns false if the call is over.
  bool Write();
  // Half-closes, and waits for the status. Call it once.
  Ending Close(Duration longest = Duration::max());

  // Cancels the call, and ends every wait.
  void Abandon();
  // Whether the server has said anything since the last time, or has ended the call and is not
  // being waited for.
  bool TakeSignOfLife();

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

  std::mutex mutex_;  // Guards all that follows.
  std::condition_variable changed_;
  bool has_headers_ = false, is_writing_ = false, write_failed_ = false;
  bool is_closing_ = false, is_abandoned_ = false, is_orphan_ = false;
  std::optional<std::string> machine_;
  std::optional<grpc::Status> status_;
  OnResponse on_response_;
};

}  // namespace tensorcmp
