// Sources that are made of other sources.
#pragma once

#include <functional>

#include "base/output_file.h"
#include "core/sources/source.h"

namespace tensorcmp {

using SharedSource = std::shared_ptr<const Source>;

// The elements that start `offset` bytes into a source of bytes.
SharedSource MakeSliceSource(SharedSource bytes, int64_t offset, DType type);

// A source of `count` elements in host memory. It is made when it is first read, and dropped once
// its last element has been, so that thousands of them hold no more than one does.
SharedSource MakeLazySource(int64_t count, std::function<absl::StatusOr<SharedSource>()> make);

// Writes a source's `count` elements, from any memory.
absl::Status AppendElements(OutputFile& out, const Source& source, DType type, int64_t count);

// All the elements at once, in host memory and of the type Unpacked(type). Large ones that cannot
// be mapped where they are go through a temporary file.
absl::StatusOr<Bytes> MapWhole(const Source& source, DType type, int64_t count);

// A view, with its element 0 first, into the `count` elements of another source.
SharedSource MakeViewSource(SharedSource whole, DType type, int64_t count, const Layout& layout);

// Calls change(bytes, size) on a copy of each range of a source in host memory.
SharedSource MakeChangedSource(SharedSource source, DType type,
                               std::function<void(std::byte*, int64_t)> change);

// The elements of a big-endian source.
SharedSource SwapBytes(SharedSource source, DType type);

}  // namespace tensorcmp
