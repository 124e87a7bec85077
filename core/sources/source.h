// Where an operand's elements come from.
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
  // Elements `first` to `first + count - 1`, which must exist. `count` is at least 1. For a
  // packed type, `first` is even.
  virtual absl::StatusOr<Bytes> Read(int64_t first, int64_t count) const = 0;

  // The same, for a source that has work to spread over the backend's threads.
  virtual absl::StatusOr<Bytes> ReadOn(Backend& /*backend*/, int64_t first, int64_t count) const {
    return Read(first, count);
  }

  // Where Read leaves the bytes.
  virtual Memory memory() const { return {}; }
  // The first element, if Read only ever points into one array that is already there.
  virtual const std::byte* address() const { return nullptr; }
  // Where the elements are, if Read has to gather them on a GPU.
  virtual const StridedArray* strided() const { return nullptr; }
  // Whether a Read of everything takes no memory, because it is there already or is mapped.
  virtual bool is_mappable() const { return address() != nullptr; }
  // Where the bytes from `offset` on are, if Read gives a file's bytes as they are. The size is set
  // only with a CRC.
  virtual absl::StatusOr<v1::FileRange> FileRangeFrom(int64_t /*offset*/) const {
    return Invalid("it is not uncompressed, little-endian and row-major in a file");
  }
};

// Elements that are already in memory.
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

// Calls visit(size), with an element's size as a compile-time constant. The type is not packed.
template <int kSize = 1, class Visit>
void VisitSize(DType type, const Visit& visit) {
  if constexpr (kSize < 16) {
    if (SizeBytes(type) != kSize) return VisitSize<2 * kSize>(type, visit);
  }
  visit(std::integral_constant<int, kSize>());
}

}  // namespace tensorcmp
