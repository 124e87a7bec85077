// These types own CUDA resources, and turn CUDA's errors into statuses.
#pragma once

#include <cuda_runtime_api.h>

#include <memory>

#include "base/status.h"

namespace tensorcmp::cuda {

// Running out of memory is UNAVAILABLE, since another try may succeed.
inline absl::Status Check(cudaError_t error, std::string_view action) {
  if (error == cudaSuccess) return absl::OkStatus();
  cudaGetLastError();  // Otherwise this thread's next launch would report it again.
  return {
      error == cudaErrorMemoryAllocation ? absl::StatusCode::kUnavailable
                                         : absl::StatusCode::kInternal,
      absl::StrCat(action, ": ", cudaGetErrorString(error), " (", cudaGetErrorName(error), ")")};
}

template <auto kRelease>
struct Releaser {
  template <class T>
  void operator()(T* resource) const {
    kRelease(resource);
  }
};

template <class T>
using DeviceArray = std::unique_ptr<T[], Releaser<cudaFree>>;
template <class T>
using PinnedArray = std::unique_ptr<T[], Releaser<cudaFreeHost>>;
using Stream = std::unique_ptr<CUstream_st, Releaser<cudaStreamDestroy>>;

template <class T>
absl::Status Allocate(DeviceArray<T>& array, size_t count) {
  void* memory = nullptr;
  TENSORCMP_RETURN_IF_ERROR(Check(cudaMalloc(&memory, count * sizeof(T)), "allocating GPU memory"));
  array.reset(static_cast<T*>(memory));
  return absl::OkStatus();
}

template <class T>
absl::Status Allocate(PinnedArray<T>& array, size_t count) {
  void* memory = nullptr;
  TENSORCMP_RETURN_IF_ERROR(Check(cudaMallocHost(&memory, count * sizeof(T)), "pinning memory"));
  array.reset(static_cast<T*>(memory));
  return absl::OkStatus();
}

// An array in pinned memory has a twin on the device. Copies are asynchronous.
template <class T>
struct MirroredArray {
  PinnedArray<T> host;
  DeviceArray<T> device;

  absl::Status Upload(size_t count, cudaStream_t stream) const {
    return Check(cudaMemcpyAsync(device.get(), host.get(), count * sizeof(T),
                                 cudaMemcpyHostToDevice, stream),
                 "copying to the GPU");
  }

  absl::Status Download(size_t count, cudaStream_t stream) const {
    return Check(cudaMemcpyAsync(host.get(), device.get(), count * sizeof(T),
                                 cudaMemcpyDeviceToHost, stream),
                 "copying from the GPU");
  }
};

template <class T>
absl::Status Allocate(MirroredArray<T>& array, size_t count) {
  TENSORCMP_RETURN_IF_ERROR(Allocate(array.host, count));
  return Allocate(array.device, count);
}

}  // namespace tensorcmp::cuda
