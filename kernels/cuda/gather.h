// The kernel that makes part of a strided tensor dense.
#pragma once

#include <cuda_runtime_api.h>

#include "kernels/element/layout.h"

namespace tensorcmp::cuda {

// Asynchronous on `stream`. The elements may have any alignment, and `dense` has 16 bytes'.
cudaError_t LaunchGather(const std::byte* origin, const Layout& layout, int64_t first,
                         int64_t count, std::byte* dense, cudaStream_t stream);

}  // namespace tensorcmp::cuda
