// Makes the benchmark's data, and works out its answers, in the memory where it will be compared.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "bench/draw.h"
#include "bench/reference.h"
#include "kernels/gpu.h"

namespace tensorcmp::bench {

class Preparer {
 public:
  virtual ~Preparer() = default;

  virtual Memory memory() const = 0;
  // Returns zeros. The size is a multiple of 128, and so is the address.
  virtual absl::StatusOr<std::shared_ptr<std::byte>> Allocate(int64_t size_bytes) const = 0;
  virtual absl::Status Fill(const Recipe& recipe) const = 0;

  // Returns a partial for each piece.
  virtual absl::StatusOr<std::vector<Partial>> Compare(
      std::span<const ReferencePair> pairs, std::span<const ReferencePiece> pieces) const = 0;
  // The sum wraps round.
  virtual absl::StatusOr<uint32_t> SumWords(const uint32_t* words, int64_t count) const = 0;
};

const Preparer& HostPreparer();
// It uses the first GPU. Only a build with CUDA has it.
const Preparer& GpuPreparer();

}  // namespace tensorcmp::bench
