// Turns columns of elements into rows, in host memory.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tensorcmp::cpu {

inline constexpr int kTransposeColumns = 64;

struct Columns {
  int element_bytes;
  int64_t rows;
  // These point at kTransposeColumns dense columns each. The next ones are only prefetched.
  const std::byte* const* starts;
  const std::byte* const* next;
};

// Writes the rows `pitch` bytes apart. It takes 16 bytes of each column at a time, and returns how
// many rows that has done.
int64_t Transpose(const Columns& columns, std::byte* out, int64_t pitch);

}  // namespace tensorcmp::cpu
