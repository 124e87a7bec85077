// The only door to oneTBB.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>

namespace tensorcmp {

class Workers {
 public:
  // With `threads` 0, one for each core. In a forked child there is only the calling thread.
  explicit Workers(int threads);
  ~Workers();

  int count() const;
  // Calls task(0) to task(tasks - 1) in any order and waits. Several threads may call it at once.
  // The tasks have the default arithmetic.
  void ForEach(size_t tasks, const std::function<void(size_t)>& task);

 private:
  struct Arena;
  std::unique_ptr<Arena> arena_;
};

}  // namespace tensorcmp
