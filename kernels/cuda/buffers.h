// Hands out device memory for copies, and keeps some of what comes back for the next ones.
#pragma once

#include "kernels/cuda/context.h"

namespace tensorcmp::cuda {

// A smaller allocation shares its block with others, which its handle would expose as well.
inline constexpr int64_t kBufferUnitBytes = 2 << 20;
// Each GPU keeps at most this much, which is a batch's worth of two operands.
inline constexpr int64_t kKeptBufferBytes = 32 << 20;

void FreeInOwnContext(std::byte* memory);

// The memory is in the scope's context, and holds whatever was last copied there. Its last user
// must have waited for all work on it.
absl::StatusOr<std::shared_ptr<std::byte>> TakeBuffer(const ContextScope& context,
                                                      int64_t size_bytes);

}  // namespace tensorcmp::cuda
