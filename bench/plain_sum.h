// The limit that the CUDA backend is measured against.
#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

namespace tensorcmp {

// cub::DeviceReduce::Sum on the default stream. With null `scratch` it only sets `scratch_bytes`.
cudaError_t PlainSum(void* scratch, size_t& scratch_bytes, const uint32_t* words, int64_t count,
                     uint32_t* sum);

}  // namespace tensorcmp
