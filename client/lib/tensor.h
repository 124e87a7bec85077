// Tensors and pairs of them, as the client takes them.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "base/heap_optional.h"
#include "core/sources/source.h"
#include "core/tensor/blocks.h"
#include "core/tensor/types.h"
#include "tensorcmp/v1/options.pb.h"

namespace tensorcmp {

struct Quantization;

// What a file holds beside its tensors. Pairing leaves these out only where nothing can hide.
enum class Extra : uint8_t {
  kNone,
  // Bytes that cannot be read as numbers. It has a fault, and also those bytes as u8. Both sides
  // must have the same ones.
  kOpaque,
  // A number such as a module's `eps`, which a file of weights would not have. It is compared
  // unless the other side has no settings at all.
  kSetting,
};

struct Tensor {
  std::string name;
  DType type = DType::kF32;
  Dims shape;
  std::shared_ptr<const Source> source;
  // If set, a client calls it before reading, to wait until the elements have been written.
  std::function<absl::Status()> wait;
  std::shared_ptr<const Quantization> quantization;
  // Why it cannot be read, if it cannot. It then needs no source, and its pair is an error.
  absl::Status fault;
  // Set where its file leaves the type or shape open. Pairing replaces the tensor with what this
  // makes of its partner. A fault of kNotFound there means that it has none.
  std::function<Tensor(const Tensor& partner)> fit;
  Extra extra = Extra::kNone;
  // The same for one tensor of one file, by whatever path it was opened. 0 if it has no file.
  uint64_t origin = 0;

  bool is_extra() const { return extra != Extra::kNone; }
};

// An element q stands for (q - zero_point) * (scale * global_scale), as in v1::Quantization.
struct Quantization {
  Tensor scale;
  std::optional<Tensor> zero_point;
  BlockHints blocks;
  double global_scale = 1;
};

// One f64, for a scale or a zero point.
Tensor ScalarTensor(double value);

// A copy in host memory, with its scales, which nothing else can write to.
absl::StatusOr<Tensor> CopyToHost(const Tensor& tensor);

// Views dense, row-major elements in host memory, which must stay alive and unchanged while they
// are compared. Fails unless the bytes are exactly those of the type and shape.
absl::StatusOr<Tensor> ViewTensor(DType type, Dims shape, std::span<const std::byte> bytes);

// Elements in memory, which must stay unchanged while they are compared.
struct View {
  DType type = DType::kF32;
  Dims shape;
  const void* data = nullptr;  // Element 0, at any alignment.
  Dims
      byte_strides;  // One for each axis, or none for dense and row-major, as packed types must be.
  Lease owner;       // Keeps the memory alive. Without it, the caller must.
};

absl::StatusOr<Tensor> ViewHostTensor(View view);

// Views CUDA memory of any kind, on any GPU. Each comparison first waits for `stream`, which must
// then still exist. Without one, it waits for all of that GPU's work.
absl::StatusOr<Tensor> ViewGpuTensor(View view, GpuStream stream);
absl::StatusOr<Tensor> ViewGpuTensor(View view);

struct TensorPair {
  std::string name;
  // A pair with only one of these two fails with REASON_MISSING.
  HeapOptional<Tensor> actual;
  HeapOptional<Tensor> expected;
  // For the dot-product rule.
  HeapOptional<Tensor> bound;
  // If set, these replace the request's options whole.
  HeapOptional<v1::Options> options;

  // These two only go into the summary.
  std::string actual_name;
  std::string nearest_name;

  // For the baseline rule: a known-good run at actual's precision.
  HeapOptional<Tensor> baseline;
  // True, or 1, where elements count. It is broadcast to expected's shape.
  HeapOptional<Tensor> mask;

  // The role is below kTensorRoles.
  HeapOptional<Tensor>& tensor(int role);

  // Null where it has none.
  ByRole<const Tensor*> operands() const;

  // The elements in each operand, or 0 if a side is missing or the shapes differ.
  int64_t ComparedCount() const;
};

}  // namespace tensorcmp
