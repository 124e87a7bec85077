// The CPU's verdict-only scan, which kernels/reduce/verdict.h describes.
#pragma once

#include "kernels/backend.h"

namespace tensorcmp::cpu {

// Some dense rows of a pair. There are several only if the plan is not general, and a row is no
// longer than a tile.
struct Rows {
  Span first;
  int64_t count = 1;
  std::array<int64_t, kSides.size()> pitch{};  // Each side's rows lie this many bytes apart.
};

// Runs the best version that this processor supports.
Partial ScanForVerdict(const Rows& rows);

}  // namespace tensorcmp::cpu
