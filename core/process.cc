#include "core/process.h"

#include <malloc.h>

namespace tensorcmp {

void KeepFreedMemory() {
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
  // Each arena keeps that much, and by default there are more of them the more cores there are.
  mallopt(M_ARENA_MAX, 2);
}

void ReleaseFreedMemory() { malloc_trim(0); }

}  // namespace tensorcmp
