#include "bench/data.h"

#include <bit>
#include <cstdlib>
#include <numbers>

#include "client/formats/tensor_file.h"
#include "client/lib/pairing.h"
#include "core/sources/literal.h"
#include "kernels/workers.h"

namespace tensorcmp::bench {
namespace {

constexpr int64_t kAlignment = 128;
constexpr int64_t kPieceElements = 1 << 16;
constexpr int kProducts = 256;
constexpr double kIntegerScale = 32;

int64_t Padded(int64_t bytes) { return (bytes + kAlignment - 1) / kAlignment * kAlignment; }

void Allocate(Workload& workload) {
  void* block = std::aligned_alloc(kAlignment, workload.size_bytes);
  if (block == nullptr) throw std::bad_alloc();
  workload.block = {static_cast<std::byte*>(std::memset(block, 0, workload.size_bytes)), std::free};
}

uint64_t Hash(uint64_t value) {
  for (int round = 0; round < 3; ++round) value = (value ^ value >> 29) * 0xD6E8'FEB8'6659'FD93 + 1;
  return value ^ value >> 32;
}

// Element `index` of each operand, before rounding. `progress` goes from 0 to 1.
ByRole<double> Draw(const OperandTypes& types, Errors errors, int64_t index, double progress) {
  const uint64_t bits = Hash(index);
  const float radius = std::sqrt(-2 * std::log(static_cast<float>((bits >> 40) + 1) * 0x1p-24F));
  const float angle = static_cast<float>(bits & 0xFF'FFFF) * 0x1p-23F * std::numbers::pi_v<float>;
  const TypeInfo& type = Info(types.of[kActual]);
  const double scale = IsFloat(type.type) ? 1 : kIntegerScale;
  const double value = scale * radius * std::cos(angle), other = double{radius} * std::sin(angle);
  const double bound = 8 + std::abs(value);
  // About a third of the elements round to a neighbour.
  const double unit = types.count > kBound ? bound : IsFloat(type.type) ? value : 1;
  const double noisy = value + 0.3 * other * std::ldexp(unit, -type.fraction_bits);
  switch (errors) {
    case Errors::kIdentical:
      return {value, value, bound};
    case Errors::kAllWrong:
      return {value + scale * std::copysign(0.5 + std::abs(other), -value), value, bound};
    case Errors::kRising:  // Against one magnitude, so that all five extrema rise.
      return {std::copysign(scale * (1 + progress), value), std::copysign(scale, value), 8};
    case Errors::kNans:
      return {(bits >> 24 & 0xFFFF) < 655 ? std::nan("") : noisy, value, bound};
    default:
      return {noisy, value, bound};
  }
}

uint64_t Encode(DType type, double value) {
  if (type == DType::kF64) return BitCast<uint64_t>(value);
  if (type == DType::kF32) return BitCast<uint32_t>(static_cast<float>(value));
  return IsFloat(type) ? RoundToFloat(type, value) : std::lrint(std::clamp(value, -128.0, 127.0));
}

// The same request on a block that starts as a copy of its own.
Workload Rebased(const Workload& workload, std::shared_ptr<std::byte> copy, Memory memory = {}) {
  Workload moved = workload;
  moved.block = std::move(copy);
  for (TensorPair& pair : moved.pairs) {
    for (int role = 0; role < kTensorRoles; ++role) {
      if (!pair.tensor(role)) continue;
      Tensor& tensor = *pair.tensor(role);
      const Bytes bytes{moved.block.get() + (tensor.source->address() - workload.block.get())};
      tensor.source = std::make_shared<MemorySource>(tensor.type, bytes, memory);
    }
  }
  return moved;
}

int64_t SizeOf(const Tensor& tensor) { return SizeBytes(tensor.type, *ElementCount(tensor.shape)); }

}  // namespace

std::vector<Errors> ErrorsOf(const Pairing& pairing) {
  using enum Errors;
  std::vector kinds = {kNoise, kIdentical, kAllWrong, kRising};
  if (IsFloat(pairing.types.of[kActual])) kinds.push_back(kNans);
  return kinds;
}

Workload MakeWorkload(const Pairing& pairing, Errors errors, int64_t elements, int64_t tensors) {
  const OperandTypes& types = pairing.types;
  const int64_t total = elements * tensors;
  Workload workload;
  ByRole<int64_t> offsets{};
  for (int role = 0; role < types.count; ++role) {
    offsets[role] = workload.size_bytes;
    workload.size_bytes += Padded(SizeBytes(types.of[role], total));
  }
  Allocate(workload);
  const auto place = [&](int role, int64_t index) {
    return workload.block.get() + offsets[role] + SizeBytes(types.of[role], index);
  };
  Workers(0).ForEach((total + kPieceElements - 1) / kPieceElements, [&](size_t piece) {
    const auto first = static_cast<int64_t>(piece) * kPieceElements;
    for (int64_t i = first; i < std::min(first + kPieceElements, total); ++i) {
      ByRole<double> values =
          Draw(types, errors, i, static_cast<double>(i + 1) / static_cast<double>(total));
      for (int role = 0; role < types.count; ++role) {
        const uint64_t bits = Encode(types.of[role], values[role]);
        std::memcpy(place(role, i), &bits, SizeBytes(types.of[role]));
        if (errors == Errors::kIdentical) values[kExpected] = Widen(types.of[role], bits);
      }
    }
  });
  for (int64_t tensor = 0; tensor < tensors; ++tensor) {
    TensorPair& pair = workload.pairs.emplace_back(absl::StrCat("layer", tensor));
    for (int role = 0; role < types.count; ++role) {
      pair.tensor(role) =
          *ViewHostTensor({types.of[role], {elements}, place(role, tensor * elements)});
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

Workload WithCausalMask(const Workload& workload) {
  const int64_t each = workload.pairs[0].ComparedCount() / 16;
  const int64_t columns = int64_t{1} << std::countr_zero<uint64_t>(each) / 2, rows = each / columns;
  Workload larger{.size_bytes = workload.size_bytes + Padded(each)};
  Allocate(larger);
  std::byte* mask = std::copy_n(workload.block.get(), workload.size_bytes, larger.block.get());
  for (int64_t i = 0; i < each; ++i)
    mask[i] = std::byte{i % columns <= i / columns * columns / rows};
  Workload masked = Rebased(workload, larger.block);
  masked.size_bytes = larger.size_bytes;
  TensorPair& pair = masked.pairs[0];
  pair.actual->shape = pair.expected->shape = {16, rows, columns};
  pair.mask = *ViewHostTensor({DType::kBool, {rows, columns}, mask});
  return masked;
}

Workload AsLogits(Workload workload, int64_t row_length) {
  TensorPair& pair = workload.pairs[0];
  const int64_t count = pair.ComparedCount(), length = std::min(row_length, count);
  pair.actual->shape = pair.expected->shape = {count / length, length};
  workload.options.set_logits(true);
  return workload;
}

absl::StatusOr<Workload> LoadWorkload(const std::string& actual, const std::string& expected) {
  TENSORCMP_ASSIGN_OR_RETURN(const TensorFile actuals, OpenTensorFile(actual));
  TENSORCMP_ASSIGN_OR_RETURN(const TensorFile expecteds, OpenTensorFile(expected));
  Workload workload{.pairs = PairByName(actuals.tensors, expecteds.tensors)};
  for (const TensorPair& pair : workload.pairs) {
    if (pair.ComparedCount() == 0) return Invalid(pair.name, " is empty, or has no like partner");
    workload.size_bytes += Padded(SizeOf(*pair.actual)) + Padded(SizeOf(*pair.expected));
  }
  Allocate(workload);
  std::byte* next = workload.block.get();
  for (TensorPair& pair : workload.pairs) {
    for (Tensor* tensor : {&*pair.actual, &*pair.expected}) {
      TENSORCMP_ASSIGN_OR_RETURN(const Bytes bytes, tensor->source->Read(0, pair.ComparedCount()));
      tensor->source = std::make_shared<MemorySource>(tensor->type, Bytes{next});
      std::memcpy(next, bytes.data, SizeOf(*tensor));
      next += Padded(SizeOf(*tensor));
    }
  }
  return workload;
}

absl::StatusOr<Workload> MoveTo(const Workload& workload, std::shared_ptr<std::byte> copy) {
  TENSORCMP_RETURN_IF_ERROR(CopyWithGpu(0, copy.get(), workload.block.get(), workload.size_bytes));
  TENSORCMP_ASSIGN_OR_RETURN(const Memory memory, Locate(copy.get()));
  return Rebased(workload, std::move(copy), memory);
}

}  // namespace tensorcmp::bench
