#include "client/remote/pair_queue.h"

#include "base/text.h"

namespace tensorcmp {

constexpr int kMaxLosses = 4;

PairQueue::PairQueue(std::span<const Job> jobs, const RemoteOptions& options, Results& results)
    : results_(results), losses_(jobs.size()), is_answered_(jobs.size()) {
  pairs_.reserve(jobs.size());
  for (const Job& job : jobs) pairs_.emplace_back(job, options);
}

bool PairQueue::HasWaiting() const {
  const std::scoped_lock lock(mutex_);
  return !returned_.empty() || next_ < pairs_.size();
}

std::optional<size_t> PairQueue::Take() {
  const std::scoped_lock lock(mutex_);
  if (!returned_.empty()) return returned_.extract(returned_.begin()).value();
  return next_ < pairs_.size() ? std::optional(next_++) : std::nullopt;
}

void PairQueue::AddMismatches(size_t pair, Mismatches mismatches) {
  pairs_[pair].job().AddMismatches(std::move(mismatches), results_);
}

void PairQueue::Answer(size_t pair, v1::Summary summary) {
  RoutedPair& routed = pairs_[pair];
  if (routed.Reroute(summary)) return;
  routed.Annotate(summary);
  routed.job().Answer(std::move(summary), results_);
  const std::scoped_lock lock(mutex_);
  is_answered_[pair] = true;
  answered_elements_ += routed.pair().ComparedCount();
}

void PairQueue::RequeueUnanswered(std::span<const size_t> taken) {
  const std::scoped_lock lock(mutex_);
  for (const size_t pair : taken) {
    if (is_answered_[pair]) continue;
    results_.DropMismatches(pairs_[pair].job().id);
    returned_.insert(pair);
  }
}

absl::Status PairQueue::RecordServerLoss(std::span<const size_t> pairs) {
  const std::scoped_lock lock(mutex_);
  for (const size_t pair : pairs) {
    if (++losses_[pair] < kMaxLosses) continue;
    return absl::UnavailableError(absl::StrCat("tensor ", Quoted(pairs_[pair].pair().name),
                                               " lost its server ", kMaxLosses, " times"));
  }
  return absl::OkStatus();
}

int64_t PairQueue::answered_elements() const {
  const std::scoped_lock lock(mutex_);
  return answered_elements_;
}

}  // namespace tensorcmp
