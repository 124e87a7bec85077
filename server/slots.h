// Limits how many calls compare at once.
#pragma once

#include <atomic>
#include <memory>

namespace tensorcmp {

// The class is thread-safe. It must outlive the slots that it gives out.
class Slots {
 public:
  struct Releaser {
    void operator()(Slots* slots) const { ++slots->free_; }
  };
  using Slot = std::unique_ptr<Slots, Releaser>;

  explicit Slots(int count) : count_(count), free_(count) {}

  // Returns null at once if all slots are in use.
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
