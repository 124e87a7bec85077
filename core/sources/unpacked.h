// Brings a source's elements to the host, and gives each its own byte.
#pragma once

#include "core/sources/source.h"

namespace tensorcmp {

// Source::Read, but always into host memory.
absl::StatusOr<Bytes> ReadOnHost(const Source& source, DType type, int64_t first, int64_t count);

// The elements of `source`, which must outlive it, in host memory and of the type Unpacked(type).
class UnpackedSource final : public Source {
 public:
  UnpackedSource(const Source& source, DType type) : source_(source), type_(type) {}

  absl::StatusOr<Bytes> Read(int64_t first, int64_t count) const override;

 private:
  const Source& source_;
  DType type_;
};

}  // namespace tensorcmp
