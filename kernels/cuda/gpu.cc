#include "kernels/gpu.h"

#include <atomic>
#include <vector>

#include "absl/strings/escaping.h"
#include "kernels/cuda/buffers.h"
#include "kernels/cuda/launch.h"
#include "kernels/trace.h"

namespace tensorcmp {
namespace {

using cuda::Check;
using cuda::ContextScope;

static_assert(sizeof(cudaIpcMemHandle_t) == kHandleBytes);

constexpr const char* kOldDriver = CUDART_VERSION >= 13000
                                       ? "the NVIDIA driver is missing, or older than 580 and so "
                                         "needs tensorcmp's build for CUDA 12"
                                       : "the NVIDIA driver is missing or too old for CUDA 12";

std::atomic<int64_t> open_handles = 0;

std::string UuidText(const cudaUUID_t& uuid) {
  std::string text = absl::BytesToHexString({uuid.bytes, sizeof(uuid.bytes)});
  for (const size_t dash : {20, 16, 12, 8}) text.insert(dash, "-");
  return "GPU-" + text;
}

absl::StatusOr<std::vector<Gpu>> FindGpus() {
  int count = 0;
  const cudaError_t error = cudaGetDeviceCount(&count);
  TENSORCMP_RETURN_IF_ERROR(
      Check(error, error == cudaErrorInsufficientDriver ? kOldDriver : "looking for a GPU"));
  std::vector<Gpu> gpus;
  for (int gpu = 0; gpu < count; ++gpu) {
    cudaDeviceProp found{};
    TENSORCMP_RETURN_IF_ERROR(Check(cudaGetDeviceProperties(&found, gpu), "querying a GPU"));
    gpus.push_back({UuidText(found.uuid), found.name, absl::StrCat(found.major, ".", found.minor),
                    static_cast<int64_t>(found.totalGlobalMem)});
  }
  return gpus;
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
  cuda::DeviceArray<std::byte> array;
  TENSORCMP_RETURN_IF_ERROR(cuda::Allocate(array, size_bytes));
  return std::shared_ptr<std::byte>(array.release(), cuda::FreeInOwnContext);
}

absl::StatusOr<std::shared_ptr<std::byte>> TakeGpuBuffer(int gpu, int64_t size_bytes) {
  const ContextScope context(gpu);
  TENSORCMP_RETURN_IF_ERROR(context.status());
  return cuda::TakeBuffer(context, size_bytes);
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
                             cuda::TakeBuffer(context, count * layout.element_bytes));
  constexpr std::string_view kAction = "gathering a strided tensor";
  TENSORCMP_RETURN_IF_ERROR(Check(
      cuda::LaunchGather(origin, layout, first, count, dense.get(), cudaStreamPerThread), kAction));
  TENSORCMP_RETURN_IF_ERROR(Check(cudaStreamSynchronize(cudaStreamPerThread), kAction));
  return dense;
}

absl::Status PickFromGpu(const StridedArray& array, std::span<const int64_t> indices,
                         std::byte* out) {
  const ContextScope context(array.origin);
  TENSORCMP_RETURN_IF_ERROR(context.status());
  const int64_t count = std::ssize(indices), index_bytes = count * int64_t{sizeof(int64_t)};
  const int64_t picked_bytes = count * array.layout.element_bytes;
  TENSORCMP_ASSIGN_OR_RETURN(const auto buffer,
                             cuda::TakeBuffer(context, index_bytes + picked_bytes));
  std::byte* picked = buffer.get() + index_bytes;
  const auto check = [](cudaError_t error) {
    return Check(error, "reading elements from the GPU");
  };
  absl::Status status = check(cudaMemcpyAsync(buffer.get(), indices.data(), index_bytes,
                                              cudaMemcpyHostToDevice, cudaStreamPerThread));
  if (status.ok()) {
    status = check(cuda::LaunchPick(array.origin, array.layout,
                                    reinterpret_cast<const int64_t*>(buffer.get()), count, picked,
                                    cudaStreamPerThread));
  }
  if (status.ok())
    status = check(
        cudaMemcpyAsync(out, picked, picked_bytes, cudaMemcpyDeviceToHost, cudaStreamPerThread));
  status.Update(check(cudaStreamSynchronize(cudaStreamPerThread)));
  return status;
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
