#include "kernels/gpu.h"

#include <atomic>
#include <vector>

#include "absl/strings/escaping.h"
#include "kernels/cuda/context.h"
#include "kernels/cuda/launch.h"
#include "kernels/trace.h"

namespace tensorcmp {
namespace {

using cuda::Check;
using cuda::ContextScope;

static_assert(sizeof(cudaIpcMemHandle_t) == kHandleBytes);

std::atomic<int64_t> open_handles = 0;

std::string UuidText(const cudaUUID_t& uuid) {
  std::string text = absl::BytesToHexString({uuid.bytes, sizeof(uuid.bytes)});
  for (const size_t dash : {20, 16, 12, 8}) text.insert(dash, "-");
  return "GPU-" + text;
}

absl::StatusOr<std::vector<Gpu>> FindGpus() {
  int count = 0;
  const cudaError_t error = cudaGetDeviceCount(&count);
  TENSORCMP_RETURN_IF_ERROR(Check(error, error == cudaErrorInsufficientDriver
                                             ? "the NVIDIA driver is missing or older than CUDA 13"
                                             : "looking for a GPU"));
  std::vector<Gpu> gpus;
  for (int gpu = 0; gpu < count; ++gpu) {
    cudaDeviceProp found{};
    TENSORCMP_RETURN_IF_ERROR(Check(cudaGetDeviceProperties(&found, gpu), "querying a GPU"));
    gpus.push_back({UuidText(found.uuid), found.name, absl::StrCat(found.major, ".", found.minor),
                    static_cast<int64_t>(found.totalGlobalMem)});
  }
  return gpus;
}

// Allocates in the current context. The deleter switches to the memory's own context.
absl::StatusOr<std::shared_ptr<std::byte>> Allocate(int64_t size_bytes) {
  cuda::DeviceArray<std::byte> array;
  TENSORCMP_RETURN_IF_ERROR(cuda::Allocate(array, size_bytes));
  return std::shared_ptr<std::byte>(array.release(), [](std::byte* memory) {
    const ContextScope context(memory);
    cudaFree(memory);
  });
}

absl::StatusOr<Memory> MemoryOf(const void* address, const ContextScope& context) {
  cudaPointerAttributes attributes{};
  TENSORCMP_RETURN_IF_ERROR(
      Check(cudaPointerGetAttributes(&attributes, address), "finding the kind of memory"));
  if (attributes.type == cudaMemoryTypeHost) return Memory{};
  return Memory{context.gpu(), !context.is_primary()};
}

}  // namespace

absl::StatusOr<std::span<const Gpu>> VisibleGpus() {
  static const absl::StatusOr<std::vector<Gpu>> gpus = FindGpus();
  if (!gpus.ok()) return Within("no usable GPU", gpus.status());
  return *gpus;
}

absl::StatusOr<Memory> Locate(const void* address) {
  TENSORCMP_RETURN_IF_ERROR(VisibleGpus().status());
  const ContextScope context(address);
  TENSORCMP_RETURN_IF_ERROR(context.status());
  return MemoryOf(address, context);
}

absl::Status WaitForStream(const void* address, GpuStream stream) {
  const ContextScope context(address);
  TENSORCMP_RETURN_IF_ERROR(context.status());
  return Check(cudaStreamSynchronize(stream), "waiting for the tensor's stream");
}

absl::Status WaitForAllStreams(const void* address) {
  const ContextScope context(address);
  TENSORCMP_RETURN_IF_ERROR(context.status());
  return Check(cudaDeviceSynchronize(), "waiting for the tensor's GPU");
}

absl::StatusOr<std::shared_ptr<std::byte>> AllocateOnGpu(int gpu, int64_t size_bytes) {
  const ContextScope context(gpu);
  TENSORCMP_RETURN_IF_ERROR(context.status());
  return Allocate(size_bytes);
}

absl::Status CopyWithGpu(int gpu, void* to, const void* from, int64_t size_bytes) {
  const ContextScope context(gpu);
  TENSORCMP_RETURN_IF_ERROR(context.status());
  TENSORCMP_RETURN_IF_ERROR(
      Check(cudaMemcpyAsync(to, from, size_bytes, cudaMemcpyDefault, cudaStreamPerThread),
            "copying GPU memory"));
  return Check(cudaStreamSynchronize(cudaStreamPerThread), "copying GPU memory");
}

absl::StatusOr<std::shared_ptr<std::byte>> GatherOnGpu(const std::byte* origin,
                                                       const Layout& layout, int64_t first,
                                                       int64_t count) {
  const ContextScope context(origin);
  TENSORCMP_RETURN_IF_ERROR(context.status());
  TENSORCMP_ASSIGN_OR_RETURN(std::shared_ptr<std::byte> dense,
                             Allocate(count * layout.element_bytes));
  constexpr std::string_view kAction = "gathering a strided tensor";
  TENSORCMP_RETURN_IF_ERROR(Check(
      cuda::LaunchGather(origin, layout, first, count, dense.get(), cudaStreamPerThread), kAction));
  TENSORCMP_RETURN_IF_ERROR(Check(cudaStreamSynchronize(cudaStreamPerThread), kAction));
  return dense;
}

absl::StatusOr<ExportedMemory> ExportMemory(const void* address) {
  const ContextScope context(address);
  TENSORCMP_RETURN_IF_ERROR(context.status());
  TENSORCMP_ASSIGN_OR_RETURN(const cuda::AddressRange allocation, cuda::AllocationOf(address));
  cudaIpcMemHandle_t handle{};
  TENSORCMP_RETURN_IF_ERROR(
      Check(cudaIpcGetMemHandle(&handle, const_cast<std::byte*>(allocation.start)),
            "the memory cannot be exported; it may be an expandable segment, pooled or managed"));
  return ExportedMemory{{handle.reserved, kHandleBytes},
                        static_cast<const std::byte*>(address) - allocation.start};
}

absl::StatusOr<ImportedMemory> ImportMemory(int gpu, std::string_view handle) {
  const TraceRange range("tensorcmp open handle");
  const ContextScope context(gpu);
  TENSORCMP_RETURN_IF_ERROR(context.status());
  cudaIpcMemHandle_t native{};
  handle.copy(native.reserved, kHandleBytes);
  void* opened = nullptr;
  TENSORCMP_RETURN_IF_ERROR(Check(
      cudaIpcOpenMemHandle(&opened, native, cudaIpcMemLazyEnablePeerAccess), "opening the handle"));
  ++open_handles;
  const std::shared_ptr<std::byte> data(static_cast<std::byte*>(opened), [gpu](std::byte* memory) {
    const ContextScope closing(gpu);
    if (Check(cudaIpcCloseMemHandle(memory), "closing a handle").ok()) --open_handles;
  });

  cudaPointerAttributes attributes{};
  TENSORCMP_RETURN_IF_ERROR(
      Check(cudaPointerGetAttributes(&attributes, opened), "finding the handle's GPU"));
  if (attributes.device != gpu) return Invalid("the memory is not on the GPU that gpu_uuid names");
  // A small allocation may be mapped as part of a larger block, which then starts before it.
  TENSORCMP_ASSIGN_OR_RETURN(const cuda::AddressRange mapped, cuda::AllocationOf(opened));
  return ImportedMemory{data, mapped.end - data.get()};
}

int64_t OpenHandleCount() { return open_handles; }

}  // namespace tensorcmp
