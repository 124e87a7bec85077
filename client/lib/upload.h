// One CompareStream call.
#pragma once

#include <atomic>
#include <map>
#include <vector>

#include "client/lib/pipe.h"
#include "client/lib/shipment.h"

namespace tensorcmp {

// One thread sends, while any other may watch.
//
// Freeing memory under the server's kernels would kill the server. So the GPU memory that a call
// has named is held until the server's own status comes, and for ever if it does not.
class Upload {
 public:
  // Starts the call. After a `stop`, nothing more is sent.
  Upload(std::shared_ptr<Channel> channel, Duration silence, std::stop_token stop)
      : pipe_(Pipe::Open(std::move(channel), silence / 4)),
        silence_(silence),
        stop_(std::move(stop)) {}
  ~Upload();

  // Waits until the server has given the call a slot or refused it. Nothing is sent before, so a
  // refusal costs neither side any bytes. Returns the server's machine, or nothing if it refused.
  std::optional<std::string> Begin(const v1::Options& options);
  // Sends the header and the chunks of its streamed operands.
  void Send(const Shipment& shipment, Packed packed);
  // Waits for the server's status. The summaries are those of the leading pairs, and each is final
  // however the call ended.
  Pipe::Ending Finish();

  // Once a write has failed the call is over, and Finish says why.
  bool is_open() const { return is_open_ && !stop_.stop_requested(); }
  int64_t streamed_bytes() const { return streamed_bytes_; }
  // The size of the device copies that it holds.
  int64_t copied_bytes() const { return copied_bytes_; }

  // For the watching thread, which calls it often. Abandons the call if the server is silent for
  // too long, or after a stop.
  void Watch(Duration elapsed);
  // Sent or answered.
  int64_t elements_under_way() const {
    return std::max(sent_elements_.load(), pipe_->answered_elements());
  }
  bool was_silent() const { return was_silent_; }

 private:
  struct Streamed {
    ByRole<const Tensor*> tensors;  // Null for the operands that take another route.
    OperandTypes types;
  };

  void SendChunks(const TensorPair& pair, const Packed& packed, int64_t count);
  // Returns whether the pair goes on. The first of two rounds is the one that atol_rms needs.
  bool SendRound(const ByRole<const Tensor*>& operands, const v1::Pair& header, int64_t count,
                 bool is_for_rms);
  bool FillChunk(const Streamed& streamed, std::string_view name, int64_t first, int64_t count);
  void Write() { is_open_ = is_open() && pipe_->Write(); }
  Pipe::Ending End(Duration longest);
  void CheckSummaries(Pipe::Ending& ending) const;

  const Pipe::Owner pipe_;
  const Duration silence_;
  const std::stop_token stop_;
  v1::Options options_;
  bool is_open_ = false, has_ended_ = false;
  std::vector<Lease> held_;
  int64_t streamed_bytes_ = 0, copied_bytes_ = 0;
  std::vector<int64_t> sent_ids_;
  std::map<size_t, v1::Error> own_errors_;  // Of pairs whose chunks could not be sent.

  std::atomic<int64_t> sent_elements_ = 0;
  std::atomic<bool> holds_memory_ = false, was_silent_ = false;
  Duration quiet_for_{}, stopped_for_{};  // The watcher's.
};

}  // namespace tensorcmp
