// Limits how many calls compare at once.
#pragma once

#include <atomic>
#include <memory>

#include "kernels/status.h"

namespace tensorcmp {

// Any thread may use it. It must outlive the slots that it gives out.
class Slots {
 public:
  struct GiveBack {
    void operator()(Slots* slots) const { ++slots->free_; }
  };
  using Slot = std::unique_ptr<Slots, GiveBack>;

  explicit Slots(int count) : count_(count), free_(count) {}

  // Never waits.
  absl::StatusOr<Slot> Take() {
    for (int free = free_; free > 0;) {
      if (free_.compare_exchange_weak(free, free - 1)) return Slot(this);
    }
    return absl::UnavailableError(
        absl::StrCat("all ", count_, " slots are in use; try again, or raise --slots"));
  }

  int count() const { return count_; }
  int free() const { return free_; }

 private:
  const int count_;
  std::atomic<int> free_;
};

}  // namespace tensorcmp
