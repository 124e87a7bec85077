#include "kernels/cpu/transpose.h"

#include <algorithm>

#include "kernels/cpu/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/cpu/transpose.cc"
#include <hwy/foreach_target.h>  // Includes this file again for each instruction set.
//
#include <hwy/cache_control.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tensorcmp::cpu::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr int kBlockBytes = 16;

// Runs rounds of a perfect shuffle over kCount vectors that lie kStep apart, which transposes them.
template <int kCount, int kStep, class V, class Lower, class Upper>
HWY_INLINE void Shuffle(V* vectors, const Lower& lower, const Upper& upper) {
  HWY_UNROLL(4)
  for (int round = 1; round < kCount; round *= 2) {
    V mixed[kCount];
    HWY_UNROLL(8)
    for (ptrdiff_t i = 0; i < kCount / 2; ++i) {
      const V a = vectors[i * kStep], b = vectors[(i + kCount / 2) * kStep];
      mixed[2 * i] = lower(a, b), mixed[2 * i + 1] = upper(a, b);
    }
    HWY_UNROLL(16)
    for (ptrdiff_t i = 0; i < kCount; ++i) vectors[i * kStep] = mixed[i];
  }
}

// Transposes a square of one vector from each column: first within blocks of 16 bytes, and then the
// blocks themselves. Lines that lie a power of two apart evict each other, so it matters that a
// wide vector reads and writes each of them in one go.
template <class D>
HWY_INLINE void TransposeSquare(D tag, const std::byte* const* columns, int64_t offset,
                                std::byte* out, int64_t pitch) {
  using V = hn::Vec<D>;
  constexpr int kSide = kBlockBytes / sizeof(hn::TFromD<D>), kBlocks = hn::MaxLanes(D()) / kSide;
  const hn::Repartition<uint8_t, D> bytes;
  V rows[kBlocks * kSide];
  HWY_UNROLL(4)
  for (int first = 0; first < kBlocks * kSide; first += kSide) {
    HWY_UNROLL(16)
    for (int i = first; i < first + kSide; ++i) {
      const auto* from = reinterpret_cast<const uint8_t*>(columns[i] + offset);
      rows[i] = hn::BitCast(tag, hn::LoadU(bytes, from));
    }
    Shuffle<kSide, 1>(
        rows + first, [tag](V a, V b) HWY_ATTR { return hn::InterleaveLower(tag, a, b); },
        [tag](V a, V b) HWY_ATTR { return hn::InterleaveUpper(tag, a, b); });
  }
  HWY_UNROLL(16)
  for (int first = 0; first < kSide; ++first) {
    if constexpr (kBlocks > 1) {
      Shuffle<kBlocks, kSide>(
          rows + first, [tag](V a, V b) HWY_ATTR { return hn::InterleaveLowerBlocks(tag, a, b); },
          [tag](V a, V b) HWY_ATTR { return hn::InterleaveUpperBlocks(tag, a, b); });
    }
    HWY_UNROLL(4)
    for (int i = first; i < kBlocks * kSide; i += kSide) {
      hn::StoreU(hn::BitCast(bytes, rows[i]), bytes, reinterpret_cast<uint8_t*>(out + i * pitch));
    }
  }
}

// Prefetches columns from top to bottom, a few at a time, which is the order that memory likes.
class ColumnPrefetcher {
 public:
  ColumnPrefetcher(const Columns& columns, int first, int64_t bytes)
      : columns_(columns), column_(first), bytes_(bytes) {}

  HWY_INLINE void Fetch(int lines) {
    for (owed_ += lines; owed_ >= kAtOnce; owed_ -= kAtOnce) {
      const std::byte* const* starts =
          column_ < kTransposeColumns ? columns_.starts : columns_.next;
      for (int i = 0; i < kAtOnce; ++i)
        hwy::Prefetch(starts[column_ % kTransposeColumns + i] + at_);
      at_ += kLineBytes;
      if (at_ >= bytes_) at_ = 0, column_ += kAtOnce;
    }
  }

 private:
  static constexpr int kAtOnce = 4;

  const Columns& columns_;
  unsigned column_;
  int owed_ = 0;
  int64_t bytes_, at_ = 0;
};

template <class T>
bool TransposeLines(const Columns& columns, std::byte* out, int64_t pitch) {
  const hn::ScalableTag<T> wide;
  constexpr int kSize = sizeof(T), kLine = kLineBytes / kSize, kLanes = hn::MaxLanes(wide);
  constexpr int kSide = kBlockBytes / kSize;
  const int64_t rows = columns.rows;
  if (rows < kSide) return false;
  const int64_t line_rows = rows / kLine * kLine;
  // Long or colliding columns are best read a few at a time, and long or colliding rows are best
  // written in longer pieces.
  const bool columns_collide = (columns.starts[1] - columns.starts[0]) % kCollidingBytes == 0;
  const bool is_narrow = pitch <= 1 << 10 || line_rows * kSize >= 2 << 10 ||
                         (columns_collide && pitch % kCollidingBytes != 0);
  const int width = is_narrow ? kLine : kTransposeColumns;
  ColumnPrefetcher prefetcher(columns, width, line_rows * kSize);
  for (int first = 0; first < kTransposeColumns; first += width) {
    for (int64_t top = 0; top < line_rows; top += kLine) {
      for (ptrdiff_t column = first; column < first + width; column += kLanes) {
        prefetcher.Fetch(kLanes);
        for (int64_t row = top; row < top + kLine; row += kLanes) {
          TransposeSquare(wide, columns.starts + column, row * kSize,
                          out + row * pitch + column * kSize, pitch);
        }
      }
    }
  }
  for (ptrdiff_t column = 0; column < kTransposeColumns && line_rows < rows; column += kSide) {
    for (int i = 0; i < kSide; ++i) hwy::Prefetch(columns.next[column + i] + line_rows * kSize);
    for (int64_t top = line_rows; top < rows; top += kSide) {
      const int64_t row = std::min(top, rows - kSide);  // The last square may repeat some rows.
      TransposeSquare(hn::Full128<T>(), columns.starts + column, row * kSize,
                      out + row * pitch + column * kSize, pitch);
    }
  }
  return true;
}

}  // namespace

bool TransposeAny(const Columns& columns, std::byte* out, int64_t pitch) {
  switch (columns.element_bytes) {
    case 1:
      return TransposeLines<uint8_t>(columns, out, pitch);
    case 2:
      return TransposeLines<uint16_t>(columns, out, pitch);
    case 4:
      return TransposeLines<uint32_t>(columns, out, pitch);
    case 8:
      return TransposeLines<uint64_t>(columns, out, pitch);
    default:
      return false;
  }
}

}  // namespace tensorcmp::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensorcmp::cpu {

HWY_EXPORT(TransposeAny);

bool Transpose(const Columns& columns, std::byte* out, int64_t pitch) {
  return HWY_DYNAMIC_DISPATCH(TransposeAny)(columns, out, pitch);
}

}  // namespace tensorcmp::cpu
#endif
