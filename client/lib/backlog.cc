#include "client/lib/backlog.h"

#include "core/text.h"

namespace tensorcmp {

constexpr int kMaxLosses = 4;

Backlog::Backlog(std::vector<Shipment> shipments)
    : shipments_(std::move(shipments)), losses_(shipments_.size()) {
  for (size_t i = 0; i < shipments_.size(); ++i) report_.add_summaries();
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

void Backlog::Settle(std::span<const size_t> taken, Summaries summaries) {
  const std::scoped_lock lock(mutex_);
  for (int i = 0; i < std::ssize(taken); ++i) {
    Shipment& shipment = shipments_[taken[i]];
    if (i >= summaries.size() || shipment.Reroute(summaries[i])) {
      returned_.insert(taken[i]);
      continue;
    }
    shipment.Annotate(summaries[i]);
    *report_.mutable_summaries(static_cast<int>(taken[i])) = std::move(summaries[i]);
    answered_elements_ += shipment.pair().ComparedCount();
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
