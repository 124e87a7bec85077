// Tensors and pairs of them, as the client takes them.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "core/sources/source.h"
#include "core/types.h"
#include "tensorcmp/v1/options.pb.h"

namespace tensorcmp {

struct Tensor {
  std::string name;
  DType type = DType::kF32;
  Dims shape;
  std::shared_ptr<const Source> source;
  // If set, a client calls it before reading, to wait until the elements have been written.
  std::function<absl::Status()> wait;
};

// Views dense, row-major elements in host memory, which must stay alive and unchanged while they
// are compared. Fails unless the bytes are exactly those of the type and shape.
absl::StatusOr<Tensor> ViewTensor(DType type, Dims shape, std::span<const std::byte> bytes);

// Elements in memory, which must stay unchanged while they are compared.
struct View {
  DType type = DType::kF32;
  Dims shape;
  const void* data = nullptr;  // Element 0, at any alignment.
  Dims byte_strides;           // One for each axis, or none for dense and row-major.
  Lease owner;                 // Keeps the memory alive. Without it, the caller must.
};

absl::StatusOr<Tensor> ViewHostTensor(View view);

// Views CUDA memory of any kind, on any GPU. Each comparison first waits for `stream`, which must
// then still exist. Without one, it waits for all of that GPU's work.
absl::StatusOr<Tensor> ViewGpuTensor(View view, GpuStream stream);
absl::StatusOr<Tensor> ViewGpuTensor(View view);

struct TensorPair {
  std::string name;
  // A pair with only one of these two fails with REASON_MISSING.
  std::optional<Tensor> actual;
  std::optional<Tensor> expected;
  // For the dot-product rule.
  std::optional<Tensor> bound;
  // If set, these replace the request's options whole.
  std::optional<v1::Options> options;

  ByRole<const Tensor*> operands() const {
    return {actual ? &*actual : nullptr, expected ? &*expected : nullptr,
            bound ? &*bound : nullptr};
  }

  // The elements in each operand, or 0 if a side is missing or the shapes differ.
  int64_t ComparedCount() const;
};

}  // namespace tensorcmp
