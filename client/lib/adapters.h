// Builds sources that wrap other sources.
#pragma once

#include <functional>

#include "base/output_file.h"
#include "core/sources/source.h"

namespace tensorcmp {

using SharedSource = std::shared_ptr<const Source>;

// Returns the elements that start `offset` bytes into a source of bytes.
SharedSource MakeSliceSource(SharedSource bytes, int64_t offset, DType type);

// Returns a source of `count` elements in host memory. It calls `make` on the first read and drops
// the result after the last element, so that thousands of them hold no more memory than one does.
SharedSource MakeLazySource(int64_t count, std::function<absl::StatusOr<SharedSource>()> make);

// Writes a source's `count` elements, from any memory.
absl::Status AppendElements(OutputFile& out, const Source& source, DType type, int64_t count);

// Returns all the elements at once, in host memory and of the type Unpacked(type). A large tensor
// that cannot be mapped in place goes through a temporary file.
absl::StatusOr<Bytes> MapAllElements(const Source& source, DType type, int64_t count);

// Returns a strided view of the `count` elements of `whole`. Both start at the same element.
SharedSource MakeViewSource(SharedSource whole, DType type, int64_t count, const Layout& layout);

// Calls change(bytes, size) on a copy of each range of a source in host memory.
SharedSource MakeTransformedSource(SharedSource source, DType type,
                                   std::function<void(std::byte*, int64_t)> change);

// Converts the elements of a big-endian source.
SharedSource SwapBytes(SharedSource source, DType type);

}  // namespace tensorcmp
