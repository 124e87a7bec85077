#include "client/lib/backlog.h"

#include "core/text.h"

namespace tensorcmp {

constexpr int kMaxLosses = 4;

Backlog::Backlog(std::span<const Job> jobs, const RemoteOptions& options, Results& results)
    : results_(results), losses_(jobs.size()), is_answered_(jobs.size()) {
  shipments_.reserve(jobs.size());
  for (const Job& job : jobs) shipments_.emplace_back(job, options);
}

bool Backlog::HasWaiting() const {
  const std::scoped_lock lock(mutex_);
  return !returned_.empty() || next_ < shipments_.size();
}

std::optional<size_t> Backlog::Take() {
  const std::scoped_lock lock(mutex_);
  if (!returned_.empty()) return returned_.extract(returned_.begin()).value();
  return next_ < shipments_.size() ? std::optional(next_++) : std::nullopt;
}

void Backlog::AddMismatches(size_t pair, Mismatches mismatches) {
  results_.AddMismatches(shipments_[pair].job().id, std::move(mismatches));
}

void Backlog::Answer(size_t pair, v1::Summary summary) {
  Shipment& shipment = shipments_[pair];
  if (shipment.Reroute(summary)) return;
  shipment.Annotate(summary);
  shipment.job().Answer(std::move(summary), results_);
  const std::scoped_lock lock(mutex_);
  is_answered_[pair] = true;
  answered_elements_ += shipment.pair().ComparedCount();
}

void Backlog::Settle(std::span<const size_t> taken) {
  const std::scoped_lock lock(mutex_);
  for (const size_t pair : taken) {
    if (is_answered_[pair]) continue;
    results_.DropMismatches(shipments_[pair].job().id);
    returned_.insert(pair);
  }
}

absl::Status Backlog::NoteLoss(std::span<const size_t> pairs) {
  const std::scoped_lock lock(mutex_);
  for (const size_t pair : pairs) {
    if (++losses_[pair] < kMaxLosses) continue;
    return absl::UnavailableError(absl::StrCat("tensor ", Quoted(shipments_[pair].pair().name),
                                               " lost its server ", kMaxLosses, " times"));
  }
  return absl::OkStatus();
}

int64_t Backlog::answered_elements() const {
  const std::scoped_lock lock(mutex_);
  return answered_elements_;
}

}  // namespace tensorcmp
