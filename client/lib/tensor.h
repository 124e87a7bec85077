// Tensors and pairs of them, as the client takes them.
#pragma once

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
};

// Views dense, row-major elements in host memory, which must stay alive and unchanged while they
// are compared. Fails unless the bytes are exactly those of the type and shape.
absl::StatusOr<Tensor> ViewTensor(DType type, Dims shape, std::span<const std::byte> bytes);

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
};

}  // namespace tensorcmp
