// Finds out whether pairs pass, without their metrics or summaries. Assertions ask this first.
#pragma once

#include <deque>
#include <functional>

#include "core/pass/batch.h"
#include "core/pass/open_pair.h"

namespace tensorcmp {

// Returns whether a pair passes under these options if no element mismatches and its tolerance is
// not vacuous.
bool AllowsVerdictOnly(const v1::Options& options);

// Gathers pairs into batches. Whatever would make a pair an error, it only reports as not passing.
class VerdictRun {
 public:
  // It sees each batch before it runs, and may be empty.
  using BeforeBatch = std::function<void(const Batch&)>;

  explicit VerdictRun(Backend& backend, BeforeBatch before_batch = {})
      : backend_(backend), before_batch_(std::move(before_batch)) {}

  // These three return false once a pair is known not to pass. The run is then of no more use.
  // `whole` has all of a pair's elements, in place. The plans' options must allow a verdict alone.
  bool Add(std::shared_ptr<const PairPlan> plan, const Span& whole);
  // The pair has no verdict yet, no streamed operand and no mask.
  bool Add(std::shared_ptr<OpenPair> pair);
  bool Finish();

 private:
  struct Entry {
    std::shared_ptr<const PairPlan> plan;
    int64_t count;
    // Returns the elements from `first` on, or as many as a batch should have.
    std::function<absl::StatusOr<Span>(int64_t first, Batch&)> read;
    MetricsTally tally;
    int64_t queued = 0;
  };

  bool Queue(Entry entry);
  bool Flush();

  Backend& backend_;
  BeforeBatch before_batch_;
  Batch batch_;
  std::deque<Entry> waiting_;
  std::vector<Entry> unsure_;  // These match, and need exact sums to tell whether that is vacuous.
};

}  // namespace tensorcmp
