#include "bench/data.h"

#include <bit>

#include "client/formats/tensor_file.h"
#include "client/lib/pairing.h"

namespace tensorcmp::bench {
namespace {

constexpr int64_t kAlignment = 128;
constexpr int kProducts = 256;

int64_t Padded(int64_t bytes) { return (bytes + kAlignment - 1) / kAlignment * kAlignment; }

int64_t SizeOf(const Tensor& tensor) { return SizeBytes(tensor.type, *ElementCount(tensor.shape)); }

// Makes a source for the elements at `offset` in the workload's block.
std::shared_ptr<const Source> SourceAt(const Workload& workload, DType type, int64_t offset) {
  return std::make_shared<MemorySource>(type, Bytes{workload.block.get() + offset},
                                        workload.preparer->memory());
}

absl::Status CopyBytes(std::byte* to, Memory to_memory, const std::byte* from, Memory from_memory,
                       int64_t size_bytes) {
  if (!to_memory.is_host() || !from_memory.is_host()) return CopyWithGpu(0, to, from, size_bytes);
  std::copy_n(from, size_bytes, to);
  return absl::OkStatus();
}

}  // namespace

std::vector<Errors> ErrorsOf(const Pairing& pairing) {
  using enum Errors;
  std::vector kinds = {kNoise, kIdentical, kAllWrong, kRising};
  if (IsFloat(pairing.types.of[kActual])) kinds.push_back(kNans);
  return kinds;
}

absl::StatusOr<Workload> MakeWorkload(const Preparer& preparer, const Pairing& pairing,
                                      Errors errors, int64_t elements, int64_t tensors) {
  const OperandTypes& types = pairing.types;
  Recipe recipe{.errors = errors, .count = elements * tensors};
  Workload workload{&preparer};
  ByRole<int64_t> offsets{};
  for (int role = 0; role < types.count; ++role) {
    offsets[role] = workload.size_bytes;
    workload.size_bytes += Padded(SizeBytes(types.of[role], recipe.count));
  }
  TENSORCMP_ASSIGN_OR_RETURN(workload.block, preparer.Allocate(workload.size_bytes));
  for (int role = 0; role < kLoopRoles && types.Has(role); ++role) {
    recipe.types[role] = Info(types.of[role]);
    recipe.data[role] = workload.block.get() + offsets[role];
  }
  TENSORCMP_RETURN_IF_ERROR(preparer.Fill(recipe));
  for (int64_t tensor = 0; tensor < tensors; ++tensor) {
    TensorPair& pair = workload.pairs.emplace_back(absl::StrCat("layer", tensor));
    for (int role = 0; role < types.count; ++role) {
      const DType type = types.of[role];
      const int64_t offset = offsets[role] + SizeBytes(type, tensor * elements);
      pair.tensor(role) =
          Tensor{.type = type, .shape = {elements}, .source = SourceAt(workload, type, offset)};
    }
  }
  if (types.count > kBound) {
    workload.options.set_rule(v1::RULE_DOT_PRODUCT);
    workload.options.set_ks(kProducts);
  } else if (!IsFloat(types.of[kActual])) {
    workload.options.set_atol(2);
  }
  return workload;
}

absl::StatusOr<Workload> MakeQuantized(const Preparer& preparer, int64_t elements) {
  constexpr double kScale = 0.03;
  TENSORCMP_ASSIGN_OR_RETURN(Workload workload,
                             MakeWorkload(HostPreparer(), kQuantized, Errors::kNoise, elements));
  auto* stored = reinterpret_cast<int8_t*>(workload.block.get());
  auto* expected = reinterpret_cast<float*>(workload.block.get() + Padded(elements));
  for (int64_t i = 0; i < elements; ++i) {
    const float units = std::clamp(expected[i], -127.0F, 127.0F);
    stored[i] = static_cast<int8_t>(std::lrint(units)),
    expected[i] = static_cast<float>(kScale * units);
  }
  const auto scale = std::make_shared<const float>(kScale);
  workload.options.clear_atol();
  workload.pairs[0].actual->quantization = std::make_shared<Quantization>(
      Quantization{ViewHostTensor({DType::kF32, {}, scale.get(), {}, scale}).value()});
  return preparer.memory().is_host() ? workload : CopyTo(preparer, workload);
}

absl::StatusOr<Workload> WithCausalMask(const Workload& workload) {
  const Preparer& preparer = *workload.preparer;
  const int64_t each = workload.pairs[0].ComparedCount() / 16;
  const int64_t columns = int64_t{1} << std::countr_zero<uint64_t>(each) / 2, rows = each / columns;
  std::vector<std::byte> mask(each);
  for (int64_t row = 0; row < rows; ++row) {
    std::fill_n(&mask[row * columns], row * columns / rows + 1, std::byte{1});
  }
  const int64_t size_bytes = workload.size_bytes + Padded(each);
  TENSORCMP_ASSIGN_OR_RETURN(const auto block, preparer.Allocate(size_bytes));
  TENSORCMP_ASSIGN_OR_RETURN(Workload masked, CopyTo(preparer, workload, block));
  TENSORCMP_RETURN_IF_ERROR(
      CopyBytes(block.get() + workload.size_bytes, preparer.memory(), mask.data(), {}, each));
  masked.size_bytes = size_bytes;
  TensorPair& pair = masked.pairs[0];
  pair.actual->shape = pair.expected->shape = {16, rows, columns};
  pair.mask = Tensor{.type = DType::kBool,
                     .shape = {rows, columns},
                     .source = SourceAt(masked, DType::kBool, workload.size_bytes)};
  return masked;
}

Workload AsLogits(Workload workload, int64_t row_length) {
  TensorPair& pair = workload.pairs[0];
  const int64_t count = pair.ComparedCount(), length = std::min(row_length, count);
  pair.actual->shape = pair.expected->shape = {count / length, length};
  workload.options.set_logits(true);
  return workload;
}

absl::StatusOr<Workload> LoadLayers(const std::string& folder) {
  TENSORCMP_ASSIGN_OR_RETURN(const TensorFile narrow, OpenTensorFile(folder + "/bf16.safetensors"));
  TENSORCMP_ASSIGN_OR_RETURN(const TensorFile wide, OpenTensorFile(folder + "/f32.safetensors"));
  Workload workload{.pairs = PairByName(narrow.tensors, wide.tensors)};
  for (const TensorPair& pair : workload.pairs) {
    if (pair.ComparedCount() == 0) return Invalid(pair.name, " is empty, or has no like partner");
    workload.size_bytes += Padded(SizeOf(*pair.actual)) + Padded(SizeOf(*pair.expected));
  }
  TENSORCMP_ASSIGN_OR_RETURN(workload.block, workload.preparer->Allocate(workload.size_bytes));
  int64_t offset = 0;
  for (TensorPair& pair : workload.pairs) {
    for (Tensor* tensor : {&*pair.actual, &*pair.expected}) {
      TENSORCMP_ASSIGN_OR_RETURN(const Bytes bytes, tensor->source->Read(0, pair.ComparedCount()));
      std::copy_n(bytes.data, SizeOf(*tensor), workload.block.get() + offset);
      tensor->source = SourceAt(workload, tensor->type, offset);
      offset += Padded(SizeOf(*tensor));
    }
  }
  return workload;
}

absl::StatusOr<Workload> CopyTo(const Preparer& preparer, const Workload& workload,
                                std::shared_ptr<std::byte> block) {
  Workload copy = workload;
  copy.preparer = &preparer;
  copy.block = std::move(block);
  if (copy.block == nullptr) {
    TENSORCMP_ASSIGN_OR_RETURN(copy.block, preparer.Allocate(copy.size_bytes));
  }
  TENSORCMP_RETURN_IF_ERROR(CopyBytes(copy.block.get(), preparer.memory(), workload.block.get(),
                                      workload.preparer->memory(), copy.size_bytes));
  for (TensorPair& pair : copy.pairs) {
    for (int role = 0; role < kTensorRoles; ++role) {
      if (!pair.tensor(role)) continue;
      Tensor& tensor = *pair.tensor(role);
      tensor.source = SourceAt(copy, tensor.type, tensor.source->address() - workload.block.get());
    }
  }
  return copy;
}

}  // namespace tensorcmp::bench
