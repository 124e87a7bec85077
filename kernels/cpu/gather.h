// Copies the elements of a strided array in host memory, in row-major order.
#pragma once

#include <array>

#include "kernels/cpu/transpose.h"
#include "kernels/element/layout.h"

namespace tensorcmp::cpu {

// A patch is some rows of `width` elements, whose first indices lie `period` apart.
struct Patch {
  int64_t first = 0, width = 0;
  int64_t rows = 1, period = 0;
};

// Sees the array as the stack of matrices that Layout::RowAxis describes.
class Gatherer {
 public:
  // The array is not dense, and outlives the gatherer.
  explicit Gatherer(const StridedArray& array);

  void Copy(int64_t first, int64_t count, std::byte* out) const {
    CopyShare(first, count, 0, 1, out);
  }
  // Writes the rows `pitch` bytes apart, and leaves out what lies past the array's end.
  void Copy(const Patch& patch, std::byte* out, int64_t pitch) const;

  // Threads can divide a copy into this many shares.
  static int64_t ShareCount(int64_t count);
  void CopyShare(int64_t first, int64_t count, int64_t share, int64_t shares, std::byte* out) const;

 private:
  struct Range {
    int64_t begin, end;
  };
  using Starts = std::array<const std::byte*, kTransposeColumns>;

  void CopyRange(Range elements, Range wanted_columns, std::byte* out) const;
  void CopyColumn(int64_t at, int64_t rows, std::byte* out) const;
  void CopyBlock(int64_t at, int64_t rows, int64_t columns, std::byte* out, int64_t pitch) const;
  void FindColumns(int64_t at, int64_t width, Starts& starts) const;

  const std::byte* origin_;
  const Layout& layout_;
  Layout::Axis rows_;
  int64_t size_, columns_, count_;
};

}  // namespace tensorcmp::cpu
