// Takes the place of workers.cc under ThreadSanitizer, which cannot see into oneTBB's library.
#include <algorithm>
#include <atomic>
#include <thread>
#include <vector>

#include "base/arithmetic.h"
#include "kernels/workers.h"

namespace tensorcmp {

struct Workers::Arena {
  int threads;
};

Workers::Workers(int threads) {
  const int cores = std::max(static_cast<int>(std::thread::hardware_concurrency()), 2);
  arena_ = std::make_unique<Arena>(Arena{threads > 0 ? std::min(threads, cores) : cores});
}

Workers::~Workers() = default;

int Workers::count() const { return arena_->threads; }

void Workers::ForEach(size_t tasks, const std::function<void(size_t)>& task) {
  std::atomic<size_t> next = 0;
  const auto work = [&] {
    const DefaultArithmetic arithmetic;
    // The order is relaxed, so that taking a task orders nothing and hides no race.
    for (size_t i = 0; (i = next.fetch_add(1, std::memory_order_relaxed)) < tasks;) task(i);
  };
  std::vector<std::jthread> helpers;
  for (size_t i = 1; i < std::min<size_t>(tasks, count()); ++i) helpers.emplace_back(work);
  work();
}

}  // namespace tensorcmp
