#include <cub/device/device_reduce.cuh>

#include "bench/plain_sum.h"

namespace tensorcmp {

cudaError_t PlainSum(void* scratch, size_t& scratch_bytes, const uint32_t* words, int64_t count,
                     uint32_t* sum) {
  return cub::DeviceReduce::Sum(scratch, scratch_bytes, words, sum, count);
}

}  // namespace tensorcmp
