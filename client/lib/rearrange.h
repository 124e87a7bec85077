// Makes other views of a tensor's elements, without reading any.
#pragma once

#include "client/lib/tensor.h"

namespace tensorcmp {

// Keeps the elements in the same order. The new shape must have as many.
absl::StatusOr<Tensor> Reshape(const Tensor& tensor, const Dims& shape);

// Axis i of the result is the tensor's axis order[i], as in NumPy's transpose.
absl::StatusOr<Tensor> Permute(const Tensor& tensor, const Dims& order);

// Views a u8 or i8 tensor as a type of at most 8 bits. A packed type doubles the last axis.
absl::StatusOr<Tensor> Reinterpret(const Tensor& tensor, DType type);

// Puts a quantized tensor's scales and zero points into the flat form that can be streamed.
absl::StatusOr<Tensor> FlattenScales(const Tensor& tensor);

// Fails unless `order` has each number from 0 to its size minus 1 exactly once.
absl::Status CheckPermutation(const Dims& order);
// Parses "0,3,1,2", or the equivalent "NHWC:NCHW".
absl::StatusOr<Dims> ParsePermutation(std::string_view text);

}  // namespace tensorcmp
