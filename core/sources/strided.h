// Reads a tensor whose elements lie at any strides, in host or GPU memory.
#pragma once

#include "core/sources/source.h"

namespace tensorcmp {

// `origin` is element 0, and a packed type must be dense. Dense elements are read in place.
// Otherwise each Read gathers just the range that it is asked for, in the same memory.
std::shared_ptr<const Source> MakeStridedSource(DType type, const Layout& layout, Bytes origin,
                                                Memory memory = {});

}  // namespace tensorcmp
