// Pairs a pointer to bytes with the owner that keeps them alive.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>

namespace tensorcmp {

// A lease keeps memory alive for as long as a copy of it exists.
using Lease = std::shared_ptr<const void>;

// The data may have any alignment.
struct Bytes {
  const std::byte* data = nullptr;
  Lease lease;
};

inline std::string_view AsText(const Bytes& bytes, int64_t size) {
  return {reinterpret_cast<const char*>(bytes.data), static_cast<size_t>(size)};
}

// Returns uninitialised host memory.
inline std::shared_ptr<std::byte[]> MakeBuffer(int64_t size_bytes) {
  return std::make_shared_for_overwrite<std::byte[]>(size_bytes);
}

}  // namespace tensorcmp
