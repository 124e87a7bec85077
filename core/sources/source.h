// Where an operand's elements come from.
#pragma once

#include <memory>

#include "kernels/backend.h"

namespace tensorcmp {

// Keeps memory alive.
using Lease = std::shared_ptr<const void>;

// Dense, row-major, little-endian elements at any alignment.
struct Bytes {
  const std::byte* data = nullptr;
  Lease lease;
  Memory memory = Memory::kHost;
};

// A source can be read again, in any order and from any thread.
class Source {
 public:
  virtual ~Source() = default;
  // Elements `first` to `first + count - 1`, which must exist. `count` is at least 1.
  virtual absl::StatusOr<Bytes> Read(int64_t first, int64_t count) const = 0;
};

// Elements that are already in memory.
class MemorySource final : public Source {
 public:
  MemorySource(DType type, Bytes all) : type_(type), all_(std::move(all)) {}

  absl::StatusOr<Bytes> Read(int64_t first, int64_t /*count*/) const override {
    return Bytes{all_.data + SizeBytes(type_, first), all_.lease, all_.memory};
  }

 private:
  DType type_;
  Bytes all_;
};

}  // namespace tensorcmp
