#include "kernels/cuda/buffers.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <vector>

#include "absl/base/thread_annotations.h"

namespace tensorcmp::cuda {
namespace {

struct Buffer {
  std::byte* memory;
  int64_t size_bytes;
};

void Free(const Buffer& buffer) { FreeInOwnContext(buffer.memory); }

class KeptBuffers {
 public:
  // Returns null if it has none of that size.
  std::byte* Take(int gpu, int64_t size_bytes) {
    const std::scoped_lock lock(mutex_);
    std::vector<Buffer>& kept = by_gpu_[gpu];
    const auto found = std::ranges::find(kept, size_bytes, &Buffer::size_bytes);
    if (found == kept.end()) return nullptr;
    std::byte* memory = found->memory;
    kept.erase(found);
    return memory;
  }

  void Keep(int gpu, const Buffer& buffer) {
    if (buffer.size_bytes > kKeptBufferBytes) return Free(buffer);
    Trim(gpu, kKeptBufferBytes - buffer.size_bytes);
    const std::scoped_lock lock(mutex_);
    by_gpu_[gpu].push_back(buffer);
  }

  // Frees the oldest, until at most so much is left. Returns whether it has freed any.
  bool Trim(int gpu, int64_t most_bytes) {
    const std::scoped_lock lock(mutex_);
    std::vector<Buffer>& kept = by_gpu_[gpu];
    auto oldest = kept.end();
    while (oldest != kept.begin() && (most_bytes -= oldest[-1].size_bytes) >= 0) --oldest;
    std::for_each(kept.begin(), oldest, Free);
    const bool has_freed = oldest != kept.begin();
    kept.erase(kept.begin(), oldest);
    return has_freed;
  }

 private:
  std::mutex mutex_;
  std::map<int, std::vector<Buffer>> by_gpu_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

void FreeInOwnContext(std::byte* memory) {
  const ContextScope context(memory);
  cudaFree(memory);
}

absl::StatusOr<std::shared_ptr<std::byte>> TakeBuffer(const ContextScope& context,
                                                      int64_t size_bytes) {
  // It is never destroyed, since a static object's destructor may still return a buffer.
  static auto& kept = *new KeptBuffers;
  size_bytes = ((size_bytes - 1) / kBufferUnitBytes + 1) * kBufferUnitBytes;
  // Another context may be destroyed at any time, and its memory with it.
  const int gpu = context.is_primary() ? context.gpu() : -1;
  std::byte* memory = kept.Take(gpu, size_bytes);
  if (memory == nullptr) {
    DeviceArray<std::byte> array;
    absl::Status status = Allocate(array, size_bytes);
    if (!status.ok() && kept.Trim(gpu, 0)) status = Allocate(array, size_bytes);
    TENSORCMP_RETURN_IF_ERROR(status);
    memory = array.release();
  }
  return std::shared_ptr<std::byte>(memory, [gpu, size_bytes](std::byte* returned) {
    gpu < 0 ? Free({returned, size_bytes}) : kept.Keep(gpu, {returned, size_bytes});
  });
}

}  // namespace tensorcmp::cuda
