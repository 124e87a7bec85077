#include <array>
#include <mutex>

#include "kernels/backend.h"
#include "kernels/cuda/slot.h"
#include "kernels/slice.h"

namespace tensorcmp {
namespace {

using cuda::Check;

constexpr int kDevice = 0;

// Selects our GPU on this thread, and afterwards the one that the caller had.
class DeviceScope {
 public:
  DeviceScope() {
    cudaGetDevice(&previous_);
    status_ = Check(cudaSetDevice(kDevice), "selecting the GPU");
  }
  ~DeviceScope() { cudaSetDevice(previous_); }
  const absl::Status& status() const { return status_; }

 private:
  int previous_ = kDevice;
  absl::Status status_;
};

class CudaBackend final : public Backend {
 public:
  explicit CudaBackend(int threads) : workers_(threads) {}

  absl::Status Start() {
    const DeviceScope device;
    TENSORCMP_RETURN_IF_ERROR(device.status());
    cudaDeviceProp properties{};
    TENSORCMP_RETURN_IF_ERROR(
        Check(cudaGetDeviceProperties(&properties, kDevice), "querying the GPU"));
    description_ = absl::StrCat(properties.name, ", compute capability ", properties.major, ".",
                                properties.minor, ", ", properties.totalGlobalMem >> 20, " MiB");
    TENSORCMP_RETURN_IF_ERROR(
        Check(cuda::LoadScanKernels(), absl::StrCat("loading kernels for ", description_)));
    for (cuda::Slot& slot : ring_) TENSORCMP_RETURN_IF_ERROR(slot.Allocate());
    return absl::OkStatus();
  }

  std::string_view name() const override { return "cuda"; }
  std::string description() const override { return description_; }

  absl::Status Run(std::span<const Span> spans) override {
    std::vector<Span> slices;
    for (const Span& span : spans) {
      bool staged = false;
      for (int role = 0; role < kRoleCount; ++role) staged |= cuda::NeedsStaging(span, role);
      CutIntoSlices(span, staged ? cuda::kStagedSliceTiles : cuda::kResidentSliceTiles, slices);
    }
    const std::scoped_lock lock(mutex_);
    const DeviceScope device;
    TENSORCMP_RETURN_IF_ERROR(device.status());
    absl::Status status = RunSlices(slices);
    if (!status.ok()) {
      for (cuda::Slot& slot : ring_) slot.Abandon();
    }
    return status;
  }

 private:
  // Slots finish in the order in which they started, so tallies grow in index order.
  absl::Status RunSlices(std::span<const Span> slices) {
    size_t turn = 0;
    for (; !slices.empty(); ++turn) {
      cuda::Slot& slot = ring_[turn % ring_.size()];
      TENSORCMP_RETURN_IF_ERROR(slot.Finish());
      TENSORCMP_ASSIGN_OR_RETURN(const size_t taken, slot.Start(slices, workers_));
      slices = slices.subspan(taken);
    }
    for (size_t i = 0; i < ring_.size(); ++i) {
      TENSORCMP_RETURN_IF_ERROR(ring_[(turn + i) % ring_.size()].Finish());
    }
    return absl::OkStatus();
  }

  Workers workers_;
  std::string description_;
  std::mutex mutex_;  // Batches take turns with the ring.
  std::array<cuda::Slot, cuda::kSlotCount> ring_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Backend>> MakeCudaBackend(int threads) {
  int devices = 0;
  const cudaError_t error = cudaGetDeviceCount(&devices);
  absl::Status status = Check(error, error == cudaErrorInsufficientDriver
                                         ? "the NVIDIA driver is missing or older than CUDA 13"
                                         : "looking for a GPU");
  if (status.ok()) {
    auto backend = std::make_unique<CudaBackend>(threads);
    status = backend->Start();
    if (status.ok()) return backend;
  }
  return Within("no usable GPU", status);
}

}  // namespace tensorcmp
