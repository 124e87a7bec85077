#include "base/process.h"

#include <malloc.h>
#include <sys/resource.h>

#include <exception>
#include <new>

#include "base/arithmetic.h"

namespace tensorcmp {

void KeepFreedMemory() {
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
  // Each arena keeps that much, and by default there are more of them the more cores there are.
  mallopt(M_ARENA_MAX, 2);
}

void ReleaseFreedMemory() { malloc_trim(0); }

void AllowManyOpenFiles() {
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

int RunMain(int (*run)(int, char**), int argc, char** argv, int (*refuse)(std::string_view)) {
  const DefaultArithmetic arithmetic;
  try {
    return run(argc, argv);
  } catch (const std::bad_alloc&) {
    return refuse("out of memory");
  } catch (const std::exception& error) {
    return refuse(error.what());
  }
}

}  // namespace tensorcmp
