// A source supplies an operand's elements.
#pragma once

#include <memory>
#include <optional>

#include "base/bytes.h"
#include "base/status.h"
#include "kernels/backend.h"
#include "tensorcmp/v1/tensor.pb.h"

namespace tensorcmp {

// Gives dense, row-major, little-endian elements. It can be read again, in any order and from any
// thread.
class Source {
 public:
  virtual ~Source() = default;
  // Reads `count` elements from `first` on. They must exist, and `count` must be at least 1. For a
  // packed type, `first` must be even.
  virtual absl::StatusOr<Bytes> Read(int64_t first, int64_t count) const = 0;

  // Works like Read, but may spread its work over the backend's threads.
  virtual absl::StatusOr<Bytes> ReadOn(Backend& /*backend*/, int64_t first, int64_t count) const {
    return Read(first, count);
  }

  // Returns where Read leaves the bytes.
  virtual Memory memory() const { return {}; }
  // Returns the first element if Read only ever points into one existing array, or else null.
  virtual const std::byte* address() const { return nullptr; }
  // Returns the elements' layout if Read has to gather them from one existing array, or else null.
  virtual const StridedArray* strided() const { return nullptr; }
  // Returns whether reading everything allocates nothing, as it is in memory or is mapped.
  virtual bool is_mappable() const { return address() != nullptr; }
  // Returns the SHA-256 of all its bytes, if that is known without reading them, or else "".
  virtual std::string_view sha256() const { return {}; }
  // Locates the bytes from `offset` on, if Read gives a file's bytes unchanged. The range's size is
  // set only if it has a CRC.
  virtual absl::StatusOr<v1::FileRange> FileRangeFrom(int64_t /*offset*/) const {
    return Invalid("it is not uncompressed, little-endian and row-major in a file");
  }
};

class MemorySource final : public Source {
 public:
  MemorySource(DType type, Bytes all, Memory memory = {})
      : type_(type), all_(std::move(all)), memory_(memory) {}

  absl::StatusOr<Bytes> Read(int64_t first, int64_t /*count*/) const override {
    return Bytes{all_.data + SizeBytes(type_, first), all_.lease};
  }
  Memory memory() const override { return memory_; }
  const std::byte* address() const override { return all_.data; }

 private:
  DType type_;
  Bytes all_;
  Memory memory_;
};

}  // namespace tensorcmp
