// Brings a source's elements to the host, and gives each its own byte.
#pragma once

#include "core/sources/source.h"

namespace tensorcmp {

// Works like Source::Read, but always returns host memory.
absl::StatusOr<Bytes> ReadOnHost(const Source& source, DType type, int64_t first, int64_t count);

// Reads `source`, which must outlive this object, into host memory as the type Unpacked(type).
class UnpackedSource final : public Source {
 public:
  UnpackedSource(const Source& source, DType type) : source_(source), type_(type) {}

  absl::StatusOr<Bytes> Read(int64_t first, int64_t count) const override;

 private:
  const Source& source_;
  DType type_;
};

}  // namespace tensorcmp
