// Takes the place of this folder in a build without CUDA.
#include "kernels/backend.h"
#include "kernels/trace.h"

namespace tensorcmp {
namespace {

absl::Status NoCuda() {
  return absl::FailedPreconditionError("no usable GPU: this build has CUDA turned off");
}

}  // namespace

absl::StatusOr<std::unique_ptr<Backend>> MakeCudaBackend(int, Claim, const cuda::Tuning&) {
  return NoCuda();
}
absl::StatusOr<std::span<const Gpu>> VisibleGpus() { return NoCuda(); }
absl::StatusOr<Memory> Locate(const void*) { return NoCuda(); }
absl::Status WaitForStream(const void*, GpuStream) { return NoCuda(); }
absl::Status WaitForAllStreams(const void*) { return NoCuda(); }
absl::StatusOr<std::shared_ptr<std::byte>> AllocateOnGpu(int, int64_t) { return NoCuda(); }
absl::StatusOr<std::shared_ptr<std::byte>> TakeGpuBuffer(int, int64_t) { return NoCuda(); }
absl::Status CopyWithGpu(int, void*, const void*, int64_t) { return NoCuda(); }
absl::StatusOr<std::shared_ptr<std::byte>> GatherOnGpu(const std::byte*, const Layout&, int64_t,
                                                       int64_t) {
  return NoCuda();
}
absl::Status PickFromGpu(const StridedArray&, std::span<const int64_t>, std::byte*) {
  return NoCuda();
}
absl::StatusOr<ExportedMemory> ExportMemory(const void*) { return NoCuda(); }
absl::StatusOr<ImportedMemory> ImportMemory(int, std::string_view) { return NoCuda(); }
int64_t OpenHandleCount() { return 0; }
TraceRange::TraceRange(const char*) {}
TraceRange::~TraceRange() = default;

}  // namespace tensorcmp
