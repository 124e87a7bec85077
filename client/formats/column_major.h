// Reads a tensor that is stored in Fortran order.
#pragma once

#include "client/formats/file.h"
#include "core/types.h"

namespace tensorcmp {

// Yields the elements in row-major order, gathering only the range that is asked for. The shape
// has been checked against the file's size.
std::shared_ptr<const Source> MakeColumnMajorSource(std::shared_ptr<const File> file,
                                                    int64_t offset, DType type, Dims shape);

}  // namespace tensorcmp
