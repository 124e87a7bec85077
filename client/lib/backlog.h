// Which of a comparison's pairs are still to be sent, and the summaries of the others.
#pragma once

#include <mutex>
#include <optional>
#include <set>
#include <vector>

#include "client/lib/shipment.h"

namespace tensorcmp {

using Summaries = google::protobuf::RepeatedPtrField<v1::Summary>;

// Every pair is waiting, taken by one call, or answered, so none is lost or doubled. Any thread may
// use it, and the one that has taken a pair may use its shipment.
class Backlog {
 public:
  explicit Backlog(std::vector<Shipment> shipments);

  std::span<Shipment> shipments() { return shipments_; }
  bool HasWaiting() const;
  // The first pair that is waiting.
  std::optional<size_t> Take();
  // `summaries` answer the leading ones of `taken`. The others wait again, as does a pair that
  // should try another route.
  void Settle(std::span<const size_t> taken, Summaries summaries);
  // Notes that a server was lost while it had these taken pairs. A pair may be what kills its
  // servers, so this fails once one has seen a few losses.
  absl::Status NoteLoss(std::span<const size_t> pairs);

  int64_t answered_elements() const;
  // Once every pair is answered. It has no verdict or total.
  Report TakeReport() { return std::move(report_); }

 private:
  std::vector<Shipment> shipments_;
  mutable std::mutex mutex_;  // Guards all that follows.
  size_t next_ = 0;           // The first that has never been taken.
  std::set<size_t> returned_;
  std::vector<uint8_t> losses_;
  int64_t answered_elements_ = 0;
  Report report_;
};

}  // namespace tensorcmp
