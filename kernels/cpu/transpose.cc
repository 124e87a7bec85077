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

constexpr int kLineBytes = 64, kVectorBytes = 16;
constexpr int kTileBytes = 256;  // A tile takes this much of each column.

// Transposes a square of one vector from each of its columns, by interleaving its halves in turn.
template <class T>
HWY_INLINE void TransposeSquare(const std::byte* const* columns, int64_t offset, std::byte* out,
                                int64_t pitch) {
  constexpr int kSide = kVectorBytes / sizeof(T);
  const hn::Full128<T> tag;
  const hn::Full128<uint8_t> bytes;
  hn::Vec<decltype(tag)> rows[kSide], mixed[kSide];
  HWY_UNROLL(16)
  for (int i = 0; i < kSide; ++i) {
    rows[i] =
        hn::BitCast(tag, hn::LoadU(bytes, reinterpret_cast<const uint8_t*>(columns[i] + offset)));
  }
  HWY_UNROLL(4)
  for (int round = 1; round < kSide; round *= 2) {
    HWY_UNROLL(8)
    for (ptrdiff_t i = 0; i < kSide / 2; ++i) {
      mixed[2 * i] = hn::InterleaveLower(tag, rows[i], rows[i + kSide / 2]);
      mixed[2 * i + 1] = hn::InterleaveUpper(tag, rows[i], rows[i + kSide / 2]);
    }
    HWY_UNROLL(16)
    for (int i = 0; i < kSide; ++i) rows[i] = mixed[i];
  }
  HWY_UNROLL(16)
  for (int i = 0; i < kSide; ++i) {
    hn::StoreU(hn::BitCast(bytes, rows[i]), bytes, reinterpret_cast<uint8_t*>(out + i * pitch));
  }
}

// Lines that lie a power of two apart evict each other, on either side. So a few columns at a time
// go into a padded tile, which is then written out in whole lines.
template <class T>
int64_t TransposeLines(const Columns& columns, std::byte* out, int64_t pitch) {
  constexpr ptrdiff_t kSide = kVectorBytes / sizeof(T), kRowBytes = kTransposeColumns * sizeof(T);
  constexpr ptrdiff_t kTilePitch = kRowBytes + kLineBytes, kAhead = std::max<ptrdiff_t>(kSide, 8);
  alignas(kLineBytes) std::byte tile[kTileBytes / sizeof(T) * kTilePitch];
  const int64_t bytes = columns.rows / kSide * kVectorBytes;
  for (int64_t start = 0; start < bytes; start += kTileBytes) {
    const int64_t end = std::min(start + kTileBytes, bytes);
    for (ptrdiff_t column = 0; column < kTransposeColumns; column += kSide) {
      // After the last columns comes the next tile of the first ones, or of the next block's.
      const bool wraps = column + kAhead >= kTransposeColumns;
      const std::byte* const* ahead = (wraps && end == bytes ? columns.next : columns.starts) +
                                      (column + kAhead) % kTransposeColumns;
      const int64_t shift = !wraps ? 0 : end == bytes ? -start : kTileBytes;
      const std::byte* from[kSide];
      HWY_UNROLL(16)
      for (int i = 0; i < kSide; ++i) {
        from[i] = columns.starts[column + i] + start;
        HWY_UNROLL(4)
        for (int at = 0; at < kTileBytes; at += kLineBytes) {
          if (at < end - start) hwy::Prefetch(ahead[i] + start + shift + at);
        }
      }
      std::byte* to = tile + column * sizeof(T);
      HWY_UNROLL(2)
      for (int64_t at = 0; at < end - start; at += kVectorBytes, to += kSide * kTilePitch) {
        TransposeSquare<T>(from, at, to, kTilePitch);
      }
    }
    for (int64_t row = 0; row < (end - start) / int64_t{sizeof(T)}; ++row, out += pitch) {
      const hn::ScalableTag<uint8_t> whole;
      const auto* line = reinterpret_cast<const uint8_t*>(tile + row * kTilePitch);
      HWY_UNROLL(16)
      for (int at = 0; at < kRowBytes; at += hn::MaxLanes(whole)) {
        hn::StoreU(hn::Load(whole, line + at), whole, reinterpret_cast<uint8_t*>(out) + at);
      }
    }
  }
  return bytes / int64_t{sizeof(T)};
}

}  // namespace

int64_t TransposeAny(const Columns& columns, std::byte* out, int64_t pitch) {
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
      return 0;
  }
}

}  // namespace tensorcmp::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tensorcmp::cpu {

HWY_EXPORT(TransposeAny);

int64_t Transpose(const Columns& columns, std::byte* out, int64_t pitch) {
  return HWY_DYNAMIC_DISPATCH(TransposeAny)(columns, out, pitch);
}

}  // namespace tensorcmp::cpu
#endif
