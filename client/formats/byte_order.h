// Reads a big-endian tensor.
#pragma once

#include "core/sources/source.h"

namespace tensorcmp {

// The elements of `source`, which is in host memory, with their bytes reversed.
std::shared_ptr<const Source> SwapBytes(std::shared_ptr<const Source> source, DType type);

}  // namespace tensorcmp
