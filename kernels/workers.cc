#include "kernels/workers.h"

#include <oneapi/tbb/info.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>
#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <tuple>

#include "base/arithmetic.h"

namespace tensorcmp {
namespace {

// A fork copies oneTBB's locks and queues as they are, but none of the threads that would go on
// with them. So the child of a process that had workers leaves oneTBB alone.
std::atomic<bool> is_forked = false;

}  // namespace

struct Workers::Arena : tbb::task_arena {
  using tbb::task_arena::task_arena;
};

Workers::Workers(int threads) {
  [[maybe_unused]] static const int watches_forks =
      pthread_atfork(nullptr, nullptr, [] { is_forked = true; });
  if (is_forked) return;
  const int cores = tbb::info::default_concurrency();
  arena_ = std::make_unique<Arena>(threads > 0 ? std::min(threads, cores) : cores);
}

Workers::~Workers() {
  if (is_forked) std::ignore = arena_.release();
}

int Workers::count() const { return is_forked ? 1 : arena_->max_concurrency(); }

void Workers::ForEach(size_t tasks, const std::function<void(size_t)>& task) {
  const auto run = [&](size_t i) {
    const DefaultArithmetic arithmetic;
    task(i);
  };
  if (tasks <= 1 || is_forked) {
    for (size_t i = 0; i < tasks; ++i) run(i);
  } else {
    arena_->execute([&] { tbb::parallel_for(size_t{0}, tasks, run); });
  }
}

}  // namespace tensorcmp
