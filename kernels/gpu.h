// Gives code that does not include CUDA's headers access to this process's GPUs and their memory.
// Every function waits for its own work, and leaves the thread's CUDA context as it found it.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "base/status.h"
#include "kernels/element/layout.h"

struct CUstream_st;  // NOLINT(readability-identifier-naming)

namespace tensorcmp {

// This is the same type as cudaStream_t.
using GpuStream = CUstream_st*;

// Says where bytes lie. The default is host memory.
struct Memory {
  int gpu = -1;                // This ordinal means something in this process alone.
  bool other_context = false;  // It is outside the GPU's primary context, where our kernels run.
  bool is_pinned = false;      // A GPU can copy this host memory by itself. Backends set this.

  bool is_host() const { return gpu < 0; }
};

struct Gpu {
  std::string uuid;  // It is spelled as nvidia-smi prints it.
  std::string name;
  std::string compute_capability;
  int64_t memory_bytes = 0;
};

// Returns the GPUs in order of their ordinals. There is at least one, or the status says why not.
absl::StatusOr<std::span<const Gpu>> VisibleGpus();

// Fails unless CUDA knows the address. Pinned memory is host memory.
absl::StatusOr<Memory> Locate(const void* address);

// `address` says which GPU is meant, where the stream is one of the default ones.
absl::Status WaitForStream(const void* address, GpuStream stream);
absl::Status WaitForAllStreams(const void* address);

// The memory can be exported with ExportMemory.
absl::StatusOr<std::shared_ptr<std::byte>> AllocateOnGpu(int gpu, int64_t size_bytes);
// This serves copies that are made again and again. The memory may be handed out again once it is
// dropped, so nothing may then be running on it.
absl::StatusOr<std::shared_ptr<std::byte>> TakeGpuBuffer(int gpu, int64_t size_bytes);

// At least one side must be on `gpu`.
absl::Status CopyWithGpu(int gpu, void* to, const void* from, int64_t size_bytes);

// Copies `count` elements of a strided tensor, from `first` on, to a dense array on the same GPU.
absl::StatusOr<std::shared_ptr<std::byte>> GatherOnGpu(const std::byte* origin,
                                                       const Layout& layout, int64_t first,
                                                       int64_t count);

// Copies the elements with these indices, of which there is at least one, to `out` in host memory.
absl::Status PickFromGpu(const StridedArray& array, std::span<const int64_t> indices,
                         std::byte* out);

inline constexpr size_t kHandleBytes = 64;

struct ExportedMemory {
  std::string handle;  // It names the whole allocation.
  int64_t offset_bytes = 0;
};

absl::StatusOr<ExportedMemory> ExportMemory(const void* address);

struct ImportedMemory {
  std::shared_ptr<const std::byte> data;  // Its last copy closes the handle.
  int64_t size_bytes = 0;                 // The driver reports this size.
};

// Opens another process's handle of kHandleBytes, which must name memory on `gpu`.
absl::StatusOr<ImportedMemory> ImportMemory(int gpu, std::string_view handle);

// Returns how many imports have not been closed.
int64_t OpenHandleCount();

}  // namespace tensorcmp
