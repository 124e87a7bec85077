// Reads a tensor from a range of a file.
#pragma once

#include "base/file.h"
#include "core/sources/source.h"

namespace tensorcmp {

// Mapping is faster, but raises SIGBUS if the file shrinks while its pages are being read.
enum class Reading : uint8_t { kMapped, kCopied };

// The elements are dense and start at `offset`. Only the range being read is in memory.
std::shared_ptr<const Source> MakeFileSource(std::shared_ptr<const File> file, int64_t offset,
                                             DType type, Reading reading = Reading::kMapped);

}  // namespace tensorcmp
