// Chooses the calling thread's CUDA context, and reaches the driver without linking it.
#pragma once

#include <cuda.h>

#include "kernels/cuda/resources.h"

namespace tensorcmp::cuda {

// Makes a context current, and afterwards the one that the thread had, which may be none.
// cudaSetDevice is no use here: going back with it would create a context on GPU 0 for a caller
// that never used it.
class ContextScope {
 public:
  // Selects the GPU's primary context.
  explicit ContextScope(int gpu);
  // Selects the memory's own context. Pooled and mapped memory have none, and get the primary one.
  explicit ContextScope(const void* address);
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;
  ~ContextScope();

  const absl::Status& status() const { return status_; }
  int gpu() const { return gpu_; }
  bool is_primary() const { return is_primary_; }

 private:
  absl::Status Enter(int gpu);
  absl::Status Enter(const void* address);

  int gpu_ = 0;
  bool entered_ = false;
  bool is_primary_ = true;
  CUcontext previous_ = nullptr;
  absl::Status status_;
};

struct AddressRange {
  const std::byte* start;
  const std::byte* end;
};

// Returns the allocation that contains `address`. A context must be current.
absl::StatusOr<AddressRange> AllocationOf(const void* address);

// Returns whether the bytes all lie in one pinned allocation. A context must be current.
bool IsPinned(const std::byte* data, int64_t size_bytes);

}  // namespace tensorcmp::cuda
