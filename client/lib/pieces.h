// Makes a tensor from pieces, or a piece from a tensor. Nothing is read until it is compared, and
// then only the range that is asked for.
#pragma once

#include "client/lib/tensor.h"

namespace tensorcmp {

// A piece's tensor is named after what holds it, for reports and errors.
struct TensorPiece {
  Tensor tensor;
  Dims offset;
};

// The pieces must have one type, and cover `shape` exactly once.
absl::StatusOr<Tensor> Join(std::vector<TensorPiece> pieces, const Dims& shape);
// Puts the tensors one after another. A negative axis counts from the end.
absl::StatusOr<Tensor> JoinAlong(std::vector<Tensor> tensors, int64_t axis);
// Adds floats in f64, and rounds once to their type.
absl::StatusOr<Tensor> SumOf(std::vector<Tensor> terms);
// Gives the first copy. A read fails if another has other bits.
absl::StatusOr<Tensor> Replicated(std::vector<Tensor> copies);
// The box must lie inside the tensor.
absl::StatusOr<Tensor> Slice(const Tensor& tensor, const Dims& offset, const Dims& shape);

}  // namespace tensorcmp
