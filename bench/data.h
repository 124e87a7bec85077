// The pairings and the kinds of error that are measured, as seeded data.
#pragma once

#include <array>
#include <memory>
#include <vector>

#include "client/lib/tensor.h"

namespace tensorcmp::bench {

struct Pairing {
  const char* name;
  OperandTypes types;
  double gpu_target = 0;  // The least share of a plain sum's rate, if there is one.
};

inline constexpr auto kPairings = std::to_array<Pairing>({
    {"f32", {{DType::kF32, DType::kF32}}, 0.85},
    {"bf16", {{DType::kBf16, DType::kBf16}}, 0.7},
    {"f16", {{DType::kF16, DType::kF16}}, 0.7},
    {"f8e4m3fn", {{DType::kF8e4m3fn, DType::kF8e4m3fn}}, 0.5},
    {"i8", {{DType::kI8, DType::kI8}}, 0.5},
    {"bf16-f32", {{DType::kBf16, DType::kF32}}},
    {"dot-product", {{DType::kF32, DType::kF64, DType::kF64}, 3}, 0.85},
});

enum class Errors : uint8_t { kNoise, kIdentical, kAllWrong, kRising, kNans };
inline constexpr std::array kErrorNames = {"noise", "identical", "all-wrong", "rising", "nan"};

// The kinds that a pairing can have, with noise first.
std::vector<Errors> ErrorsOf(const Pairing& pairing);

// One request, whose operands all lie in one block of memory.
struct Workload {
  std::shared_ptr<std::byte> block;
  int64_t size_bytes = 0;  // A multiple of 128.
  std::vector<TensorPair> pairs;
  v1::Options options;
};

Workload MakeWorkload(const Pairing& pairing, Errors errors, int64_t elements, int64_t tensors = 1);

// The workload's one pair as 16 matrices, which share a mask of their lower triangles.
Workload WithCausalMask(const Workload& workload);

// The workload's one pair as rows of scores, of at most that length.
Workload AsLogits(Workload workload, int64_t row_length);

// The tensors of two files, paired by name.
absl::StatusOr<Workload> LoadWorkload(const std::string& actual, const std::string& expected);

// The same request on a copy of the block, which may be pinned or on a GPU.
absl::StatusOr<Workload> MoveTo(const Workload& workload, std::shared_ptr<std::byte> copy);

}  // namespace tensorcmp::bench
