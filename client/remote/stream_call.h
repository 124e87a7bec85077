// One CompareStream call.
#pragma once

#include <atomic>
#include <deque>
#include <mutex>
#include <vector>

#include "client/remote/client_stream.h"
#include "client/remote/pair_queue.h"

namespace tensorcmp {

// One thread sends, while any other may watch.
//
// Freeing memory under the server's kernels would kill the server. So the GPU memory that a call
// has named is held until the server's own status comes, and for ever if it does not.
class StreamCall {
 public:
  // Starts the call, whose results go to the queue as they arrive. After a `stop`, nothing more
  // is sent.
  StreamCall(std::shared_ptr<Channel> channel, PairQueue& queue, Duration silence,
             std::stop_token stop)
      : queue_(queue),
        silence_(silence),
        stop_(std::move(stop)),
        stream_(ClientStream::Open(std::move(channel), silence / 4,
                                   [this](auto& response) { Receive(response); })) {}
  ~StreamCall();

  // Waits until the server has given the call a slot or refused it. Nothing is sent before, so a
  // refusal costs neither side any bytes. Returns the server's machine, or nothing if it refused.
  std::optional<std::string> Begin(const v1::Options& options);
  // Sends the header and the chunks of its streamed operands.
  void Send(size_t pair, PreparedPair prepared);
  // Waits for the server's status.
  ClientStream::Ending Finish();
  // These are the leading ones, and each summary is final however the call ends.
  size_t answered_pairs() const { return answered_pairs_; }

  // Once a write has failed the call is over, and Finish says why.
  bool is_open() const { return is_open_ && !stop_.stop_requested(); }
  int64_t streamed_bytes() const { return streamed_bytes_; }
  // The size of the device copies that it holds.
  int64_t copied_bytes() const { return copied_bytes_; }

  // For the watching thread, which calls it often. Abandons the call if the server is silent for
  // too long, or after a stop.
  void Watch(Duration elapsed);
  // Those that have been sent and not answered.
  int64_t elements_under_way() const {
    return std::max<int64_t>(sent_elements_ - answered_elements_, 0);
  }
  bool was_silent() const { return was_silent_; }

 private:
  struct Streamed {
    ByRole<const Tensor*> tensors;  // Null for the operands that take another route.
    OperandTypes types;
  };

  struct Unanswered {
    size_t pair;
    HeapOptional<v1::Error> own_error;  // Why its chunks could not be sent.
  };

  void SendChunks(const TensorPair& pair, const PreparedPair& prepared, int64_t count);
  // Returns whether the pair goes on. The first of two rounds is the one that atol_rms needs.
  bool SendRound(const ByRole<const Tensor*>& operands, const v1::Pair& header, int64_t count,
                 bool is_for_rms);
  bool FillChunk(const Streamed& streamed, std::string_view name, int64_t first, int64_t count);
  void Write() { is_open_ = is_open() && stream_->Write(); }
  ClientStream::Ending End(Duration longest);
  void Receive(v1::CompareStreamResponse& response);

  PairQueue& queue_;
  const Duration silence_;
  const std::stop_token stop_;
  v1::Options options_;
  bool is_open_ = false, has_ended_ = false;
  std::vector<Lease> held_;
  int64_t streamed_bytes_ = 0, copied_bytes_ = 0;
  size_t sent_pairs_ = 0;

  std::mutex mutex_;  // Guards the next three.
  std::deque<Unanswered> unanswered_;
  bool has_outcome_ = false, is_garbled_ = false;

  std::atomic<size_t> answered_pairs_ = 0;
  std::atomic<int64_t> sent_elements_ = 0, answered_elements_ = 0;
  std::atomic<bool> holds_memory_ = false, was_silent_ = false;
  Duration quiet_for_{}, stopped_for_{};  // The watcher's.

  const ClientStream::Owner stream_;  // It comes last, since its responses use the rest.
};

}  // namespace tensorcmp
