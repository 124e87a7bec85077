// Wraps a source to check the CRC-32 of its bytes.
#pragma once

#include <string>

#include "core/sources/source.h"

namespace tensorcmp {

// `source` has `size` bytes of `type`. If their CRC is not `crc`, the read of the last element and
// every later read fail. Errors start with `path`. Reading in order needs no second pass.
std::shared_ptr<const Source> MakeCheckedSource(std::shared_ptr<const Source> source, DType type,
                                                int64_t size, uint32_t crc, std::string path);

}  // namespace tensorcmp
