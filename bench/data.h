// The pairings and the kinds of error that are measured, as seeded data.
#pragma once

#include <array>
#include <memory>
#include <vector>

#include "bench/preparer.h"
#include "client/lib/tensor.h"

namespace tensorcmp::bench {

// These are the least shares of a plain read's rate, or 0.
struct Targets {
  double metrics = 0, verdict = 0;
};

struct Pairing {
  const char* name;
  OperandTypes types;
  Targets cpu, gpu;
};

inline constexpr auto kPairings = std::to_array<Pairing>({
    {"f32", {{DType::kF32, DType::kF32}}, {0.7, 0.85}, {0.9, 0.9}},
    {"bf16", {{DType::kBf16, DType::kBf16}}, {0.4, 0.75}, {0.8, 0.8}},
    {"f16", {{DType::kF16, DType::kF16}}, {0.4, 0.75}, {0.8, 0.8}},
    {"f8e4m3fn", {{DType::kF8e4m3fn, DType::kF8e4m3fn}}, {0.25, 0.6}, {0.5, 0.5}},
    {"i8", {{DType::kI8, DType::kI8}}, {0.5, 0.8}, {0.5, 0.5}},
    {"bf16-f32", {{DType::kBf16, DType::kF32}}, {0.5, 0.75}},
    {"dot-product", {{DType::kF32, DType::kF64, DType::kF64}, 3}, {}, {0.85}},
});
inline constexpr Pairing kQuantized = {"scaled-i8-f32", {{DType::kI8, DType::kF32}}, {0.35, 0.6}};

inline constexpr std::array kErrorNames = {"noise", "identical", "all-wrong", "rising", "nan"};

// The kinds that a pairing can have, with noise first.
std::vector<Errors> ErrorsOf(const Pairing& pairing);

// One request, whose operands all lie in one block of memory.
struct Workload {
  const Preparer* preparer = &HostPreparer();  // The block is in this one's memory.
  std::shared_ptr<std::byte> block;
  int64_t size_bytes = 0;  // A multiple of 128.
  std::vector<TensorPair> pairs;
  v1::Options options;
};

absl::StatusOr<Workload> MakeWorkload(const Preparer& preparer, const Pairing& pairing,
                                      Errors errors, int64_t elements, int64_t tensors = 1);

// Returns i8 with one scale, against the f32 values that it was rounded from.
absl::StatusOr<Workload> MakeQuantized(const Preparer& preparer, int64_t elements);

// The workload's one pair as 16 matrices, which share a mask of their lower triangles.
absl::StatusOr<Workload> WithCausalMask(const Workload& workload);

// The workload's one pair as rows of scores, of at most that length.
Workload AsLogits(Workload workload, int64_t row_length);

// Reads a folder that examples/dump_layers.py filled into host memory, as bf16 against f32.
absl::StatusOr<Workload> LoadLayers(const std::string& folder);

// The same request on a copy in the preparer's memory. The copy goes into `block` if that is given.
absl::StatusOr<Workload> CopyTo(const Preparer& preparer, const Workload& workload,
                                std::shared_ptr<std::byte> block = nullptr);

}  // namespace tensorcmp::bench
