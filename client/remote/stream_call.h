// Sends pairs and receives their results over one CompareStream call.
#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <mutex>
#include <set>
#include <unordered_map>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "client/remote/client_stream.h"
#include "client/remote/pair_queue.h"
#include "core/pass/round.h"

namespace tensorcmp {

// Short calls let a stopping server finish, and let waiting clients have their turn.
inline constexpr int64_t kCallBytes = 256 << 20;
inline constexpr size_t kCallPairs = 1 << 16;

// One thread sends, while any other may watch.
//
// Freeing memory under the server's kernels would kill the server. So the GPU memory that a call
// has named is held until the server's own status comes, and for ever if it does not.
class StreamCall {
 public:
  // Starts the call, whose results go to the queue as they arrive. A `stop` ends the sending.
  StreamCall(std::shared_ptr<Channel> channel, PairQueue& queue, Duration silence,
             std::stop_token stop)
      : queue_(&queue),
        silence_(silence),
        stop_(std::move(stop)),
        stream_(ClientStream::Open(std::move(channel), silence / 4,
                                   [this](auto& response) { Receive(response); })) {}
  ~StreamCall();

  // Waits until the server has given the call a slot or refused it. Nothing is sent before, so a
  // refusal costs neither side any bytes. Returns nothing if it refused.
  std::optional<Admission> Begin(const v1::Options& options);
  // Sends the header and the chunks of its streamed operands.
  void Send(size_t pair, PreparedPair prepared);
  // Waits for the server's status.
  ClientStream::FinalStatus Finish();
  // Takes the place of Finish, if the call should serve another comparison. It waits for the
  // answers, and returns false if the call must be finished after all.
  bool Park();
  // Takes the place of the constructor for a parked call. Begin must follow, with no gates.
  void Resume(PairQueue& queue, std::stop_token stop);
  // Call this between Park and putting the call aside, once nothing watches it.
  void Detach() { stop_ = {}; }
  bool has_server_ended() const { return stream_->has_read_all(); }
  // Pairs are answered in the order sent, and each summary is final however the call ends.
  size_t answered_pairs() const { return answered_pairs_ - earlier_pairs_; }

  // Once a write has failed the call is over, and Finish says why.
  bool is_open() const { return is_open_ && !stop_.stop_requested(); }
  int64_t streamed_bytes() const { return streamed_bytes_; }
  int64_t copied_bytes() const { return copied_bytes_; }

  // The watching thread calls this often. It abandons the call after a long silence or a stop.
  void Watch(Duration elapsed);
  // Counts the elements that have been sent and not answered.
  int64_t elements_under_way() const {
    return std::max<int64_t>(sent_elements_ - answered_elements_, 0);
  }
  bool was_silent() const { return was_silent_; }

 private:
  struct StreamedOperands {
    ByRole<const Tensor*> tensors;  // An operand that takes another route is null.
    OperandTypes types;
  };

  struct Unanswered {
    size_t pair;
    HeapOptional<v1::Error> own_error;  // It says why the chunks could not be sent.
  };

  // Uploads those of the pair's references that the store lacks. Returns why one cannot be read.
  std::optional<v1::Error> SendAbsent(size_t pair, const v1::Pair& header);
  // Asks about the references of this pair and of many later ones, to save round trips.
  void LookUp(size_t first_pair);
  absl::Status Upload(const Tensor& tensor);
  void SendChunks(const TensorPair& pair, const PreparedPair& prepared, int64_t count);
  // Returns whether to go on with the pair. atol_rms needs an extra round before the usual one.
  bool SendRound(const ByRole<const Tensor*>& operands, const v1::Pair& header, int64_t count,
                 Round round);
  bool FillChunk(const StreamedOperands& streamed, std::string_view name, int64_t first,
                 int64_t count);
  void WriteFinish();
  void Write() { is_open_ = is_open() && stream_->Write(); }
  ClientStream::FinalStatus End(Duration longest);
  void Receive(v1::CompareStreamResponse& response);

  PairQueue* queue_;  // It is null while the call is parked.
  const Duration silence_;
  std::stop_token stop_;
  v1::Options options_;
  bool overrides_options_ = false;  // If so, the call was begun with other options than these.
  std::optional<Admission> admission_;
  bool is_open_ = false, has_ended_ = false;
  // For each handle that the server has open, these keep its memory alive.
  std::map<std::string, std::vector<Lease>> held_;
  std::set<std::string> named_;  // These are the handles that the current comparison has named.
  size_t earlier_pairs_ = 0;     // So many were sent before it.
  int64_t streamed_bytes_ = 0, copied_bytes_ = 0;
  size_t sent_pairs_ = 0;
  std::unordered_map<std::string, bool> is_stored_;  // It has the hashes of the latest lookup.
  v1::References absent_;                            // This is that lookup's answer.
  std::atomic<bool> awaits_absent_ = false;

  std::mutex mutex_;
  std::deque<Unanswered> unanswered_ ABSL_GUARDED_BY(mutex_);
  bool has_outcome_ ABSL_GUARDED_BY(mutex_) = false;
  bool is_out_of_order_ ABSL_GUARDED_BY(mutex_) = false;

  std::atomic<size_t> answered_pairs_ = 0;
  std::atomic<int64_t> sent_elements_ = 0, answered_elements_ = 0;
  std::atomic<bool> holds_memory_ = false, was_silent_ = false;
  Duration quiet_for_{}, stopped_for_{};  // Only the watching thread uses these.

  const ClientStream::Owner stream_;  // It comes last, since its responses use the rest.
};

}  // namespace tensorcmp
