// Generates seeded test inputs. Their bytes depend on the seed, the name, the type, the recipe and
// the flat index alone: not on the machine, the other inputs or the version of tensorcmp.
#pragma once

#include "client/lib/tensor.h"

namespace tensorcmp {

// A recipe computes an element's bits from its index and its own random number.
using Recipe = std::function<uint64_t(int64_t index, uint64_t random)>;

struct InputSpec {
  std::string name;
  DType type = DType::kF32;
  Dims shape;
  Recipe recipe;  // For a complex type, it makes each part.
};

// Parses text such as "x=f32:2,3" or "ids=i64:1,16:uniform:0,999".
absl::StatusOr<InputSpec> ParseInputSpec(std::string_view text);

// Returns a tensor whose elements are computed as they are read.
Tensor Generate(const InputSpec& spec, uint64_t seed);

}  // namespace tensorcmp
