// The kernels behind GpuPreparer. Each takes device pointers and runs on the default stream.
#pragma once

#include <cuda_runtime_api.h>

#include "bench/draw.h"
#include "bench/reference.h"

namespace tensorcmp::bench {

cudaError_t LaunchFill(const Recipe& recipe);

cudaError_t LaunchReference(const ReferencePair* pairs, const ReferencePiece* pieces,
                            int64_t piece_count, Partial* partials);

// Adds the words to `sum`. It does without CUB, whose sum it is there to check.
cudaError_t LaunchAddWords(const uint32_t* words, int64_t count, uint32_t* sum);

}  // namespace tensorcmp::bench
