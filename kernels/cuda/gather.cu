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

}  // namespace

cudaError_t LaunchGather(const std::byte* origin, const Layout& layout, int64_t first,
                         int64_t count, std::byte* dense, cudaStream_t stream) {
  if (layout.element_bytes == 1 && layout.rank > 0) {
    const auto blocks = static_cast<unsigned>((count - 1) / (kGatherThreads * kGroupBytes) + 1);
    GatherBytes<<<blocks, kGatherThreads, 0, stream>>>(origin, layout, first, count, dense);
    return cudaGetLastError();
  }
  // Copies in the widest word that divides every element's address.
  uint64_t bits = reinterpret_cast<uintptr_t>(origin) | layout.element_bytes;
  for (int axis = 0; axis < layout.rank; ++axis) bits |= layout.axes[axis].stride;
  const auto kernel = bits % 8 == 0   ? Gather<uint64_t>
                      : bits % 4 == 0 ? Gather<uint32_t>
                      : bits % 2 == 0 ? Gather<uint16_t>
                                      : Gather<uint8_t>;
  const auto blocks = static_cast<unsigned>((count + kGatherThreads - 1) / kGatherThreads);
  kernel<<<blocks, kGatherThreads, 0, stream>>>(origin, layout, first, count, dense);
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
  return {address(Gather<uint8_t>),  address(Gather<uint16_t>), address(Gather<uint32_t>),
          address(Gather<uint64_t>), address(GatherBytes),      address(Pick)};
}

}  // namespace tensorcmp::cuda
