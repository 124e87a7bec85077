// Works out which of a quantized tensor's elements share a scale.
#pragma once

#include <optional>

#include "core/tensor/types.h"

namespace tensorcmp {

// These fields mean the same as in v1::Quantization.
struct BlockHints {
  std::optional<int> axis;
  Dims block;
};

// The scales form a row-major grid over `shape`, one for each block.
struct Blocks {
  Dims shape;  // This is the tensor's shape, or its element count if blocks ignore the axes.
  Dims sizes;  // A block has this size along each of those axes.

  static absl::StatusOr<Blocks> Resolve(const Dims& shape, const Dims& scale_shape,
                                        const BlockHints& hints);

  // Returns how many blocks there are along each axis.
  Dims Grid() const;
  // Returns the same blocks over as few axes as possible, but at least one.
  Blocks Merged() const;
  // The engine takes a scale for each 2^Shift() elements, the largest group that always shares one.
  int Shift() const;
  // Returns whether the stored scales are already one for each such group.
  bool is_flat() const;
};

// A zero point is either a single value for the whole tensor or has the scale's blocks.
absl::StatusOr<Blocks> ZeroPointBlocks(const Blocks& of_scale, const Dims& scale_shape,
                                       const Dims& zero_point_shape);

}  // namespace tensorcmp
