// Identifies tensors by their bytes.
#pragma once

#include "client/lib/tensor.h"

namespace tensorcmp {

// Hashes the dense, row-major, little-endian elements, unless their source knows the hash.
absl::StatusOr<std::string> Sha256Of(const Tensor& tensor);

// Returns whether two tensors have the same type, shape and bytes. It ignores their scales.
absl::StatusOr<bool> HaveSameBytes(const Tensor& a, const Tensor& b);

}  // namespace tensorcmp
