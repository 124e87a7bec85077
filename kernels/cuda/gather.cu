#include "kernels/cuda/gather.h"

namespace tensorcmp::cuda {
namespace {

constexpr int kThreads = 256;

template <class Word>
__global__ void __launch_bounds__(kThreads)
    Gather(const std::byte* origin, const __grid_constant__ Layout layout, int64_t first,
           int64_t count, std::byte* dense) {
  const int64_t i = int64_t{blockIdx.x} * kThreads + threadIdx.x;
  if (i >= count) return;
  const auto* from = reinterpret_cast<const Word*>(origin + layout.OffsetOf(first + i));
  auto* to = reinterpret_cast<Word*>(dense + i * layout.element_bytes);
  for (size_t word = 0; word < layout.element_bytes / sizeof(Word); ++word) to[word] = from[word];
}

}  // namespace

cudaError_t LaunchGather(const std::byte* origin, const Layout& layout, int64_t first,
                         int64_t count, std::byte* dense, cudaStream_t stream) {
  // The widest word that divides every element's address.
  uint64_t bits = reinterpret_cast<uintptr_t>(origin) | layout.element_bytes;
  for (int axis = 0; axis < layout.rank; ++axis) bits |= layout.axes[axis].stride;
  const auto kernel = bits % 8 == 0   ? Gather<uint64_t>
                      : bits % 4 == 0 ? Gather<uint32_t>
                      : bits % 2 == 0 ? Gather<uint16_t>
                                      : Gather<uint8_t>;
  const auto blocks = static_cast<unsigned>((count + kThreads - 1) / kThreads);
  kernel<<<blocks, kThreads, 0, stream>>>(origin, layout, first, count, dense);
  return cudaGetLastError();
}

}  // namespace tensorcmp::cuda
