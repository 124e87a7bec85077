// Turns columns of elements into rows, in host memory.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tensorcmp::cpu {

inline constexpr int kTransposeColumns = 64;
inline constexpr int kLineBytes = 64;
// Lines that lie a multiple of this apart fall into the same few sets of a cache.
inline constexpr int kCollidingBytes = 2048;

struct Columns {
  int element_bytes;
  int64_t rows;
  // These point at kTransposeColumns dense columns each. The next ones are only prefetched.
  const std::byte* const* starts;
  const std::byte* const* next;
};

// Writes the rows `pitch` bytes apart. It returns false, and does nothing, unless the columns have
// at least 16 bytes and two elements in those.
bool Transpose(const Columns& columns, std::byte* out, int64_t pitch);

}  // namespace tensorcmp::cpu
