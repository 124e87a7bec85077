// Checks a range that a caller names against the size that really exists.
#pragma once

#include <cstdint>
#include <string_view>

#include "base/status.h"

namespace tensorcmp {

// Fails unless `size` bytes from `offset` lie inside `whole`, which has `available` bytes. It forms
// no sum, so nothing can overflow.
inline absl::Status CheckRange(int64_t offset, int64_t size, int64_t available,
                               std::string_view whole) {
  if (offset >= 0 && size >= 0 && offset <= available && size <= available - offset) {
    return absl::OkStatus();
  }
  return absl::OutOfRangeError(absl::StrCat(size, " bytes at offset ", offset, " are not inside ",
                                            whole, ", which has ", available,
                                            " bytes; check offset_bytes, the shape and the type"));
}

}  // namespace tensorcmp
