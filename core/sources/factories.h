// These functions make the sources that read files, or that present another source differently.
#pragma once

#include "base/file.h"
#include "core/sources/source.h"
#include "core/tensor/blocks.h"
#include "core/tensor/types.h"

namespace tensorcmp {

// Mapping is faster, but raises SIGBUS if the file shrinks while its pages are being read.
enum class Reading : uint8_t { kMapped, kCopied };

// The elements are dense and start at `offset`. Only the range being read is in memory.
std::shared_ptr<const Source> MakeFileSource(std::shared_ptr<const File> file, int64_t offset,
                                             DType type, Reading reading = Reading::kMapped);

// Adds bytes to a CRC-32, which starts at 0.
void ExtendCrc(uint32_t& crc, std::string_view bytes);

// `source` has `size` bytes of `type`. If their CRC is not `crc`, the read of the last element and
// every later read fail. Errors start with `path`. Reading in order needs no second pass.
std::shared_ptr<const Source> MakeCheckedSource(std::shared_ptr<const Source> source, DType type,
                                                int64_t size, uint32_t crc, std::string path);

// Works like MakeCheckedSource with a SHA-256, and fails with `mismatch`.
std::shared_ptr<const Source> MakeHashedSource(std::shared_ptr<const Source> source, DType type,
                                               int64_t size, std::string sha256,
                                               std::function<absl::Status()> mismatch);

// Repeats scales or zero points, so that there is one for each 2^shift elements in a row. `grid` is
// in host memory, and has a value for each block, of a type that is not packed.
std::shared_ptr<const Source> MakeSpreadSource(const Blocks& blocks, DType type, Bytes grid);

// `origin` is element 0, and a packed type must be dense. Dense elements are read in place.
// Otherwise each Read gathers just the range that it is asked for, in the same memory.
std::shared_ptr<const Source> MakeStridedSource(DType type, const Layout& layout, Bytes origin,
                                                Memory memory = {});

// Fails unless a mask of this type and shape can serve a tensor of `shape`.
absl::Status CheckMask(DType type, const Dims& own_shape, const Dims& shape);

// Presents a mask that has passed CheckMask as bool, of `shape`. Each Read expands just its own
// range, and fails if a mask that is not bool has other values than 0 and 1 there.
absl::StatusOr<std::shared_ptr<const Source>> MakeMaskSource(std::shared_ptr<const Source> source,
                                                             DType type, const Dims& own_shape,
                                                             const Dims& shape);

}  // namespace tensorcmp
