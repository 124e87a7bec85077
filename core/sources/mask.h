// Makes any mask look like the one that the engine takes: bool, of the tensor's own shape.
#pragma once

#include "core/sources/source.h"
#include "core/tensor/types.h"

namespace tensorcmp {

// Fails unless a mask of this type and shape can serve a tensor of `shape`.
absl::Status CheckMask(DType type, const Dims& own_shape, const Dims& shape);

// The mask has passed CheckMask. Each Read expands just the range that it is asked for, and fails
// if a mask that is not bool has other values than 0 and 1 there.
absl::StatusOr<std::shared_ptr<const Source>> MakeMaskSource(std::shared_ptr<const Source> source,
                                                             DType type, const Dims& own_shape,
                                                             const Dims& shape);

}  // namespace tensorcmp
