// Tracks which of a comparison's pairs are still to be sent, and stores the others' results.
#pragma once

#include <mutex>
#include <optional>
#include <set>
#include <vector>

#include "absl/base/thread_annotations.h"
#include "client/remote/routed_pair.h"

namespace tensorcmp {

// Every pair is waiting, taken by one call, or answered, so none is lost or doubled. The class is
// thread-safe, and the call that has taken a pair may change its routes.
class PairQueue {
 public:
  // The jobs' pairs and `results` must outlive the queue.
  PairQueue(std::span<const Job> jobs, const RemoteOptions& options, Results& results);

  std::span<RoutedPair> pairs() { return pairs_; }
  bool HasWaiting() const;
  // Takes the first pair that is waiting.
  std::optional<size_t> Take();
  // These two are for a taken pair. It stays unanswered if it should try another route.
  void AddMismatches(size_t pair, Mismatches mismatches);
  void Answer(size_t pair, v1::Summary summary);
  void RequeueUnanswered(std::span<const size_t> taken);
  // Notes that a server was lost while it had these taken pairs. A pair may be what kills its
  // servers, so this fails once one has seen a few losses.
  absl::Status RecordServerLoss(std::span<const size_t> pairs);

  void AddDevice(const std::string& description) { results_.AddDevice(description); }
  int64_t answered_elements() const;

 private:
  std::vector<RoutedPair> pairs_;
  Results& results_;
  mutable std::mutex mutex_;
  size_t next_ ABSL_GUARDED_BY(mutex_) = 0;  // This is the first pair that was never taken.
  std::set<size_t> returned_ ABSL_GUARDED_BY(mutex_);
  std::vector<uint8_t> losses_ ABSL_GUARDED_BY(mutex_);
  std::vector<bool> is_answered_ ABSL_GUARDED_BY(mutex_);
  int64_t answered_elements_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace tensorcmp
