// Defines the tensors and pairs that the client takes.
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

// Marks what a file holds beside its tensors. Pairing drops these only if no difference can hide.
enum class Extra : uint8_t {
  kNone,
  // The bytes are not numbers, and must match exactly. The tensor has them as u8, and a fault.
  kOpaque,
  // The value is a number such as a module's `eps`, which a file of weights would not have. It is
  // compared unless the other side has no settings at all.
  kSetting,
};

struct Alias;

// Names the shard that holds the whole box between two indices, or returns "" if no one shard does.
using HolderOf = std::function<std::string(const Dims& first, const Dims& last)>;

struct Tensor {
  std::string name;
  DType type = DType::kF32;
  Dims shape;
  std::shared_ptr<const Source> source;
  // If set, a client calls it before reading, to wait until the elements have been written.
  std::function<absl::Status()> wait;
  std::shared_ptr<const Quantization> quantization;
  // An error says why the tensor cannot be read. It then needs no source, and its pair is an error.
  absl::Status fault;
  // This is set if the file leaves the type or shape open. Pairing replaces the tensor with
  // fit(partner), and passes a tensor whose fault is kNotFound if there is no partner.
  std::function<Tensor(const Tensor& partner)> fit;
  Extra extra = Extra::kNone;
  // This identifies a tensor within a file, whatever path opened it. It is 0 if there is no file.
  uint64_t origin = 0;
  // If set, this names the GPU and the stream that `wait` waits for, so that one wait serves every
  // tensor with the same. No stream stands for all of the GPU's work.
  std::optional<std::pair<int, std::optional<GpuStream>>> awaited;
  std::shared_ptr<const HolderOf> holder_of;  // This is set if it is joined from shards.
  std::shared_ptr<const Alias> alias;

  int64_t size_bytes() const { return SizeBytes(type, CountOf(shape)); }
  bool is_extra() const { return extra != Extra::kNone; }
};

// Says what a converter's tensor was called in the original model, and how it was laid out there.
struct Alias {
  std::vector<std::string> names;
  std::function<absl::StatusOr<Tensor>(const Tensor&)> restore;  // It is null if nothing was moved.
};

// An element q stands for (q - zero_point) * (scale * global_scale), as in v1::Quantization.
struct Quantization {
  Tensor scale;
  std::optional<Tensor> zero_point;
  BlockHints blocks;
  double global_scale = 1;
};

// Returns one f64, for use as a scale or a zero point.
Tensor ScalarTensor(double value);

// Copies the tensor and its scales into host memory that nothing else can write to.
absl::StatusOr<Tensor> CopyToHost(const Tensor& tensor);

// Views dense, row-major elements in host memory, which must stay alive and unchanged while they
// are compared. Fails unless the bytes are exactly those of the type and shape.
absl::StatusOr<Tensor> ViewTensor(DType type, Dims shape, std::span<const std::byte> bytes);

// Describes elements in memory, which must stay unchanged while they are compared.
struct View {
  DType type = DType::kF32;
  Dims shape;
  const void* data = nullptr;  // It points to element 0, at any alignment.
  // There is one for each axis, or none if dense and row-major, as packed types must be.
  Dims byte_strides;
  Lease owner;  // Keeps the memory alive. Without it, the caller must.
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
  // The dot-product rule needs this.
  HeapOptional<Tensor> bound;
  // If set, these replace the request's options whole.
  HeapOptional<v1::Options> options;

  // These two only go into the summary.
  std::string actual_name;
  std::string nearest_name;

  // The rule auto takes this known-good run at actual's precision, and the rule baseline needs it.
  HeapOptional<Tensor> baseline;
  // The mask is true, or 1, where elements count. It is broadcast to expected's shape.
  HeapOptional<Tensor> mask;
  // If set, it is an error under auto for the pair to have no baseline.
  bool expects_baseline = false;

  // `role` must be below kTensorRoles.
  HeapOptional<Tensor>& tensor(int role);
  // An operand that the pair lacks is null.
  ByRole<const Tensor*> operands() const;

  // Returns the element count of each operand, or 0 if a side is missing or the shapes differ.
  int64_t ComparedCount() const;
  // Returns the size of the operands, or 0 if ComparedCount is.
  int64_t ComparedBytes() const;
};

}  // namespace tensorcmp
