// A Comparison is one call, from its options to its outcome. Transports are thin layers over it.
#pragma once

#include <deque>
#include <functional>

#include "core/pass/pair_run.h"
#include "core/summary/totals.h"

namespace tensorcmp {

// Work gathers into batches, so that many small pairs share a launch. Nothing runs between calls
// to its methods, so destroying it aborts the call, and closes the call's device handles. An error
// from any method ends the call; a fault in one pair is that pair's summary instead. It is not
// thread-safe.
class Comparison {
 public:
  // It sees each batch before it runs, and empty ones while a pair is explained. An error stops
  // the call.
  using BeforeBatch = std::function<absl::Status(const Batch&)>;

  struct Hooks {
    // This gets the mismatch batches, the summaries and last the outcome.
    std::function<absl::Status(v1::CompareStreamResponse)> respond;
    BeforeBatch before_batch;  // This may be empty.
  };

  // `max_listed` caps each pair's list of mismatches, whatever its options say.
  Comparison(Backend& backend, Hooks hooks, Access access = {},
             int64_t max_listed = kMaxListedPerPair)
      : backend_(backend),
        hooks_(std::move(hooks)),
        opener_(std::move(access)),
        max_listed_(max_listed) {}

  // This may be called only before anything else.
  absl::Status SetOptions(const v1::Options& options);
  absl::Status Begin(const std::shared_ptr<const v1::Pair>& header, const LocalSources& local = {});
  absl::Status Feed(const std::shared_ptr<const v1::Chunk>& chunk);
  absl::Status Finish(int64_t pair_count);
  // Calls whichever of those four the message asks for.
  absl::Status Handle(const std::shared_ptr<const v1::CompareStreamRequest>& request);

  // Compares what has gathered, and responds for every pair that is complete. Call it before
  // waiting for more input.
  absl::Status Flush();

 private:
  absl::Status QueueReady();
  absl::Status Respond(PairRun& pair);

  Backend& backend_;
  Hooks hooks_;
  OperandOpener opener_;
  int64_t max_listed_;
  CheckedOptions options_;
  bool has_options_ = false;
  int64_t pair_count_ = 0;
  std::shared_ptr<PairRun> current_;
  std::deque<std::shared_ptr<PairRun>> unanswered_;
  Batch batch_;
  Totals totals_;
};

}  // namespace tensorcmp
