// Other views of a tensor's elements. None of these reads any.
#pragma once

#include "client/lib/tensor.h"

namespace tensorcmp {

// The same elements in the same order. The shape must have as many.
absl::StatusOr<Tensor> Reshape(const Tensor& tensor, const Dims& shape);

// Axis i of the result is the tensor's axis order[i], as in NumPy's transpose.
absl::StatusOr<Tensor> Permute(const Tensor& tensor, const Dims& order);

// The bytes of a u8 or i8 tensor as a type of at most 8 bits. A packed one doubles the last axis.
absl::StatusOr<Tensor> Reinterpret(const Tensor& tensor, DType type);

// A quantized tensor with its scales and zero points in the form that can be streamed.
absl::StatusOr<Tensor> FlattenScales(const Tensor& tensor);

// Fails unless it has each number from 0 up once.
absl::Status CheckPermutation(const Dims& order);
// "0,3,1,2", or the same as "NHWC:NCHW".
absl::StatusOr<Dims> ParsePermutation(std::string_view text);

}  // namespace tensorcmp
