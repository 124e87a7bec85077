// Copies part of a strided tensor into a dense array on the GPU.
#pragma once

#include <cuda_runtime_api.h>

#include "kernels/element/layout.h"

namespace tensorcmp::cuda {

// Runs asynchronously on `stream`. The elements may have any alignment, but `dense` needs 16 bytes.
cudaError_t LaunchGather(const std::byte* origin, const Layout& layout, int64_t first,
                         int64_t count, std::byte* dense, cudaStream_t stream);

}  // namespace tensorcmp::cuda
