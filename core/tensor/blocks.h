// Which of a quantized tensor's elements share a scale.
#pragma once

#include <optional>

#include "core/tensor/types.h"

namespace tensorcmp {

// As in v1::Quantization.
struct BlockHints {
  std::optional<int> axis;
  Dims block;
};

// The scales form a row-major grid over `shape`, one for each block.
struct Blocks {
  Dims shape;  // The tensor's, or its element count where blocks ignore the axes.
  Dims sizes;  // Of a block, along each of those axes.

  static absl::StatusOr<Blocks> Resolve(const Dims& shape, const Dims& scale_shape,
                                        const BlockHints& hints);

  // How many blocks there are along each axis.
  Dims Grid() const;
  // The same blocks over as few axes as possible, and at least one.
  Blocks Merged() const;
  // The engine takes a scale for each 2^Shift() elements. That is the most that always share one.
  int Shift() const;
  // Whether the scales as they are stored are just those.
  bool is_flat() const;
};

// A zero point is one for the whole tensor, or has the blocks of the scale.
absl::StatusOr<Blocks> ZeroPointBlocks(const Blocks& of_scale, const Dims& scale_shape,
                                       const Dims& zero_point_shape);

}  // namespace tensorcmp
