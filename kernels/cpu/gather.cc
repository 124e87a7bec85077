#include "kernels/cpu/gather.h"

#include <algorithm>
#include <cstring>

namespace tensorcmp::cpu {

Gatherer::Gatherer(const StridedArray& array)
    : origin_(array.origin),
      layout_(array.layout),
      rows_(layout_.axes[layout_.RowAxis()]),
      size_(layout_.element_bytes),
      columns_(layout_.ColumnCount()),
      count_(layout_.CountFrom(0)) {}

void Gatherer::Copy(const Patch& patch, std::byte* out, int64_t pitch) const {
  for (int64_t row = 0; row < patch.rows;) {
    const int64_t at = patch.first + row * patch.period;
    if (at >= count_) return;
    // A row of the patch may run on into the matrix's next rows, but not into the next matrix.
    const int64_t last_row =
        at / columns_ % rows_.size + (at % columns_ + patch.width - 1) / columns_;
    const int64_t rows = std::min(rows_.size - last_row, patch.rows - row);
    if (patch.period == columns_ && rows > 0) {
      CopyBlock(at, rows, patch.width, out + row * pitch, pitch);
      row += rows;
    } else {
      Copy(at, std::min(patch.width, count_ - at), out + row++ * pitch);
    }
  }
}

int64_t Gatherer::ShareCount(int64_t count) { return std::clamp<int64_t>(count >> 17, 1, 16); }

// A share takes some columns of wide matrices, since few rows would waste most of a cache line.
void Gatherer::CopyShare(int64_t first, int64_t count, int64_t share, int64_t shares,
                         std::byte* out) const {
  const bool by_columns = columns_ >= shares * 4 * kTransposeColumns && count >= 2 * columns_;
  const auto part = [&](int64_t total, bool is_split) {
    const int64_t size = (total / shares / kTransposeColumns + 1) * kTransposeColumns;
    const int64_t begin = std::min(total, share * size);
    return is_split ? Range{begin, std::min(total, begin + size)} : Range{0, total};
  };
  const Range own = part(count, !by_columns);
  CopyRange({first + own.begin, first + own.end}, part(columns_, by_columns),
            out + own.begin * size_);
}

// Copies in blocks that are part of a row, or whole rows of one matrix.
void Gatherer::CopyRange(Range elements, Range wanted_columns, std::byte* out) const {
  const auto [first, end] = elements;
  for (int64_t at = first; at < end;) {
    const int64_t column = at % columns_, columns = std::min(columns_ - column, end - at);
    const int64_t rows = columns < columns_ ? 1
                                            : std::min(rows_.size - at / columns_ % rows_.size,
                                                       (end - at) / columns_);
    const int64_t skipped = std::max<int64_t>(wanted_columns.begin - column, 0);
    const int64_t width = std::min(columns, wanted_columns.end - column) - skipped;
    if (columns_ == 1) {
      CopyColumn(at, rows, out + (at - first) * size_);
    } else if (width > 0) {
      CopyBlock(at + skipped, rows, width, out + (at + skipped - first) * size_, columns_ * size_);
    }
    at += rows * columns;
  }
}

void Gatherer::CopyColumn(int64_t at, int64_t rows, std::byte* out) const {
  const std::byte* from = origin_ + layout_.OffsetOf(at);
  const int64_t stride = rows_.stride;
  if (stride == size_) {
    std::memcpy(out, from, rows * size_);
    return;
  }
  VisitSize(size_, [=](auto size) {
    for (int64_t row = 0; row < rows; ++row) {
      std::memcpy(out + row * size(), from + row * stride, size());
    }
  });
}

// Finds the addresses of `width` elements from `at` on.
void Gatherer::FindColumns(int64_t at, int64_t width, Starts& starts) const {
  const Layout::Axis last = layout_.axes[layout_.rank - 1];
  for (int64_t i = 0; i < width;) {
    const std::byte* start = origin_ + layout_.OffsetOf(at + i);
    const int64_t taken = std::min(width - i, last.size - (at + i) % last.size);
    for (int64_t k = 0; k < taken; ++k) starts[i++] = start + k * last.stride;
  }
}

void Gatherer::CopyBlock(int64_t at, int64_t rows, int64_t columns, std::byte* out,
                         int64_t pitch) const {
  const int64_t stride = rows_.stride, width = std::min<int64_t>(kTransposeColumns, columns);
  Starts from, next;
  FindColumns(at, width, next);
  for (int64_t done = 0; done < columns; done += width) {
    // The last columns are taken with some of those before them, so that all steps are whole.
    std::byte* corner = out + std::min(done, columns - width) * size_;
    from = next;
    FindColumns(at + std::min(done + width, columns - width), width, next);
    if (stride == size_ && width == kTransposeColumns &&
        Transpose({static_cast<int>(size_), rows, from.data(), next.data()}, corner, pitch)) {
      continue;
    }
    for (int64_t i = 0; i < width; ++i) __builtin_prefetch(next[i], 0, 2);
    VisitSize(size_, [=, &from](auto size) {
      for (int64_t row = 0; row < rows; ++row) {
        for (int64_t i = 0; i < width; ++i) {
          std::memcpy(corner + row * pitch + i * size(), from[i] + row * stride, size());
        }
      }
    });
  }
}

}  // namespace tensorcmp::cpu
