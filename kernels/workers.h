// Wraps oneTBB, which no other code uses directly.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>

namespace tensorcmp {

class Workers {
 public:
  // If `threads` is 0, each core gets one. A forked child has only the calling thread.
  explicit Workers(int threads);
  ~Workers();

  int count() const;
  // Calls task(0) to task(tasks - 1) in any order and waits. Several threads may call it at once.
  // Each task runs under DefaultArithmetic.
  void ForEach(size_t tasks, const std::function<void(size_t)>& task);

 private:
  struct Arena;
  std::unique_ptr<Arena> arena_;
};

}  // namespace tensorcmp
