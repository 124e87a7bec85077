// Limits how many calls compare at once.
#pragma once

#include <atomic>
#include <memory>

namespace tensorcmp {

// Any thread may use it. It must outlive the slots that it gives out.
class Slots {
 public:
  struct GiveBack {
    void operator()(Slots* slots) const { ++slots->free_; }
  };
  using Slot = std::unique_ptr<Slots, GiveBack>;

  explicit Slots(int count) : count_(count), free_(count) {}

  // Never waits. Null if all are in use.
  Slot Take() {
    for (int free = free_; free > 0;) {
      if (free_.compare_exchange_weak(free, free - 1)) return Slot(this);
    }
    return nullptr;
  }

  int count() const { return count_; }
  int free() const { return free_; }

 private:
  const int count_;
  std::atomic<int> free_;
};

}  // namespace tensorcmp
