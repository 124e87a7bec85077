// A source that checks the CRC-32 of its bytes.
#pragma once

#include <string>

#include "core/sources/source.h"

namespace tensorcmp {

// The `size` bytes of `source`, whose elements are of `type`. If their CRC is another, the read of
// the last element fails, and every read after it. Errors start with `path`. Reading in order costs
// no second pass.
std::shared_ptr<const Source> MakeCheckedSource(std::shared_ptr<const Source> source, DType type,
                                                int64_t size, uint32_t crc, std::string path);

}  // namespace tensorcmp
