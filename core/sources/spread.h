// Repeats scales or zero points, so that there is one for each 2^shift elements in a row.
#pragma once

#include "core/sources/source.h"
#include "core/tensor/blocks.h"

namespace tensorcmp {

// `grid` is in host memory, and has a value for each block, of a type that is not packed.
std::shared_ptr<const Source> MakeSpreadSource(const Blocks& blocks, DType type, Bytes grid);

}  // namespace tensorcmp
