#include <bit>

#include "kernels/cuda/launch.h"

namespace tensorcmp::cuda {
namespace {

constexpr int kGatherThreads = 256;

template <class Word>
__global__ void __launch_bounds__(kGatherThreads)
    Gather(const std::byte* origin, const __grid_constant__ Layout layout, int64_t first,
           int64_t count, std::byte* dense) {
  const int64_t i = int64_t{blockIdx.x} * kGatherThreads + threadIdx.x;
  if (i >= count) return;
  const auto* from = reinterpret_cast<const Word*>(origin + layout.OffsetOf(first + i));
  auto* to = reinterpret_cast<Word*>(dense + i * layout.element_bytes);
  for (size_t word = 0; word < layout.element_bytes / sizeof(Word); ++word) to[word] = from[word];
}

__global__ void __launch_bounds__(kGatherThreads)
    Pick(const std::byte* origin, const __grid_constant__ Layout layout, const int64_t* indices,
         int64_t count, std::byte* dense) {
  const int64_t i = int64_t{blockIdx.x} * kGatherThreads + threadIdx.x;
  if (i >= count) return;
  const std::byte* from = origin + layout.OffsetOf(indices[i]);
  for (int at = 0; at < layout.element_bytes; ++at) dense[i * layout.element_bytes + at] = from[at];
}

// Masks use this kernel. A thread takes 16 bytes, and locates them only once if they share a row.
constexpr int kGroupBytes = sizeof(uint4);

__global__ void __launch_bounds__(kGatherThreads)
    GatherBytes(const std::byte* origin, const __grid_constant__ Layout layout, int64_t first,
                int64_t count, std::byte* dense) {
  const int64_t start = (int64_t{blockIdx.x} * kGatherThreads + threadIdx.x) * kGroupBytes;
  if (start >= count) return;
  const Layout::Axis row = layout.axes[layout.rank - 1];
  if (start + kGroupBytes > count || (first + start) % row.size + kGroupBytes > row.size) {
#pragma unroll 1
    for (int64_t i = start; i < start + kGroupBytes && i < count; ++i) {
      dense[i] = origin[layout.OffsetOf(first + i)];
    }
    return;
  }
  const std::byte* from = origin + layout.OffsetOf(first + start);
  uint4& to = *reinterpret_cast<uint4*>(dense + start);
  if (row.stride == 1 && reinterpret_cast<uintptr_t>(from) % kGroupBytes == 0) {
    to = *reinterpret_cast<const uint4*>(from);
    return;
  }
  uint32_t words[4] = {};
#pragma unroll
  for (int i = 0; i < kGroupBytes; ++i) {
    words[i / 4] |= static_cast<uint32_t>(from[i * row.stride]) << i % 4 * 8;
  }
  to = {words[0], words[1], words[2], words[3]};
}

// A block turns a patch of the matrices that Layout::RowAxis describes. It reads down the columns
// and writes along the rows, so that both take whole sectors.
constexpr int kPatchElements = 4096, kLeastPatchRows = 8, kLeastPatchColumns = 16;

struct Patches {
  // Patches are square, unless the range has few rows or few columns.
  Patches(int64_t first, int64_t count, int64_t all_columns)
      : columns(all_columns), top(first / columns), rows((first + count - 1) / columns - top + 1) {
    const auto fitting = [](int64_t side) {
      return std::bit_ceil<uint64_t>(std::min<int64_t>(side, 64));
    };
    const uint64_t height = columns < 64 ? kPatchElements / fitting(columns) : fitting(rows);
    row_bits = std::countr_zero(std::max<uint64_t>(height, kLeastPatchRows));
    down = static_cast<unsigned>(((rows - 1) >> row_bits) + 1);
  }

  unsigned count() const {
    return down * static_cast<unsigned>((columns - 1) / (kPatchElements >> row_bits) + 1);
  }

  int64_t columns, top, rows;  // These are the rows that the range touches.
  int row_bits;                // A patch has two to this power rows.
  unsigned down;               // So many patches cover a column.
};

template <class Word>
__global__ void __launch_bounds__(kGatherThreads)
    GatherPatches(const std::byte* origin, const __grid_constant__ Layout layout, int64_t first,
                  int64_t count, Patches patches, Word* dense) {
  constexpr int kMostRows = kPatchElements / kLeastPatchColumns;
  constexpr int kPadding = sizeof(Word) < 4 ? 4 / sizeof(Word) : 1;  // It spreads rows over banks.
  __shared__ Word patch[kPatchElements + kMostRows * kPadding];
  __shared__ int64_t offsets[kLeastPatchRows + kPatchElements / kLeastPatchRows];
  const int height = 1 << patches.row_bits, width = kPatchElements >> patches.row_bits;
  const int thread = static_cast<int>(threadIdx.x), pitch = width + kPadding;
  const int64_t top = patches.top + int64_t{blockIdx.x % patches.down} * height;
  const int64_t left = int64_t{blockIdx.x / patches.down} * width;

  // An element's offset is that of its row plus that of its column. Past the range's edges the last
  // ones are repeated, so that no load needs a condition.
  for (int i = thread; i < height + width; i += kGatherThreads) {
    const int64_t row = min(top + i, patches.top + patches.rows - 1);
    const int64_t column = min(left + i - height, patches.columns - 1);
    offsets[i] = layout.OffsetOf(i < height ? row * patches.columns : column);
  }
  __syncthreads();

  constexpr int kEach = kPatchElements / kGatherThreads;
  const int row = thread & (height - 1), step = kGatherThreads >> patches.row_bits;
  const int column = thread >> patches.row_bits;
  const std::byte* from = origin + offsets[row];
  Word words[kEach];
#pragma unroll
  for (int i = 0; i < kEach; ++i)
    words[i] = *reinterpret_cast<const Word*>(from + offsets[height + column + i * step]);
#pragma unroll
  for (int i = 0; i < kEach; ++i) patch[row * pitch + column + i * step] = words[i];
  __syncthreads();

  // A thread keeps to one column, or to two of the widest patches.
  const int across = min(width, kGatherThreads), rows_at_once = kGatherThreads / across;
  for (int x = thread & (across - 1); x < width && left + x < patches.columns; x += across) {
    int y = thread / across;
    uint64_t at = (top + y) * patches.columns + left + x - first;  // Below the range, it wraps.
#pragma unroll 8
    for (; y < height; y += rows_at_once, at += rows_at_once * patches.columns) {
      if (at < static_cast<uint64_t>(count)) dense[at] = patch[y * pitch + x];
    }
  }
}

// Calls visit(word) with the widest type that divides `bits`, of at most 8 bytes.
template <class Visit>
void VisitWord(uint64_t bits, const Visit& visit) {
  if (bits % 8 == 0) return visit(uint64_t{});
  if (bits % 4 == 0) return visit(uint32_t{});
  bits % 2 == 0 ? visit(uint16_t{}) : visit(uint8_t{});
}

}  // namespace

cudaError_t LaunchGather(const std::byte* origin, const Layout& layout, int64_t first,
                         int64_t count, std::byte* dense, cudaStream_t stream) {
  const auto blocks = [count](int each) { return static_cast<unsigned>((count - 1) / each + 1); };
  const int64_t columns = layout.ColumnCount();
  const bool has_patches = columns >= kLeastPatchColumns && count >= kLeastPatchRows / 2 * columns;
  uint64_t bits = reinterpret_cast<uintptr_t>(origin) | layout.element_bytes;
  for (int axis = 0; axis < layout.rank; ++axis) bits |= layout.axes[axis].stride;
  VisitWord(bits, [&]<class Word>(Word /*word*/) {
    if (has_patches && layout.element_bytes == sizeof(Word)) {
      const Patches patches(first, count, columns);
      GatherPatches<<<patches.count(), kGatherThreads, 0, stream>>>(
          origin, layout, first, count, patches, reinterpret_cast<Word*>(dense));
    } else if (layout.element_bytes == 1 && layout.rank > 0) {
      GatherBytes<<<blocks(kGatherThreads * kGroupBytes), kGatherThreads, 0, stream>>>(
          origin, layout, first, count, dense);
    } else {
      Gather<Word><<<blocks(kGatherThreads), kGatherThreads, 0, stream>>>(origin, layout, first,
                                                                          count, dense);
    }
  });
  return cudaGetLastError();
}

cudaError_t LaunchPick(const std::byte* origin, const Layout& layout, const int64_t* indices,
                       int64_t count, std::byte* dense, cudaStream_t stream) {
  const auto blocks = static_cast<unsigned>((count + kGatherThreads - 1) / kGatherThreads);
  Pick<<<blocks, kGatherThreads, 0, stream>>>(origin, layout, indices, count, dense);
  return cudaGetLastError();
}

std::vector<const void*> GatherKernels() {
  const auto address = [](auto* kernel) { return reinterpret_cast<const void*>(kernel); };
  std::vector<const void*> kernels = {address(GatherBytes), address(Pick)};
  for (const int bytes : {1, 2, 4, 8}) {
    VisitWord(bytes, [&]<class Word>(Word /*word*/) {
      kernels.insert(kernels.end(), {address(Gather<Word>), address(GatherPatches<Word>)});
    });
  }
  return kernels;
}

}  // namespace tensorcmp::cuda
