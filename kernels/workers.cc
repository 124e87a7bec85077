#include "kernels/workers.h"

#include <oneapi/tbb/info.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>

#include "kernels/arithmetic.h"

namespace tensorcmp {

struct Workers::Arena : tbb::task_arena {
  using tbb::task_arena::task_arena;
};

Workers::Workers(int threads) {
  const int cores = tbb::info::default_concurrency();
  arena_ = std::make_unique<Arena>(threads > 0 ? std::min(threads, cores) : cores);
}

Workers::~Workers() = default;

int Workers::count() const { return arena_->max_concurrency(); }

void Workers::ForEach(size_t tasks, const std::function<void(size_t)>& task) {
  const auto run = [&](size_t i) {
    const DefaultArithmetic arithmetic;
    task(i);
  };
  if (tasks == 1) {
    run(0);
  } else if (tasks > 1) {
    arena_->execute([&] { tbb::parallel_for(size_t{0}, tasks, run); });
  }
}

}  // namespace tensorcmp
