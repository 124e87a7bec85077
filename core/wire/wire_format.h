// Decodes the tags of protobuf's encoding, for code that walks a message without parsing it.
#pragma once

#include <google/protobuf/io/coded_stream.h>

namespace tensorcmp {

enum class WireType : uint8_t { kVarint = 0, kFixed64 = 1, kLength = 2, kFixed32 = 5 };

inline int FieldNumberOf(uint32_t tag) { return static_cast<int>(tag >> 3); }
inline WireType WireTypeOf(uint32_t tag) { return static_cast<WireType>(tag & 7); }

// Returns false if the value is malformed, or is one of proto2's groups.
inline bool SkipValue(google::protobuf::io::CodedInputStream& input, WireType type) {
  uint64_t number = 0;
  int size = 0;
  switch (type) {
    case WireType::kVarint:
      return input.ReadVarint64(&number);
    case WireType::kFixed64:
      return input.Skip(8);
    case WireType::kLength:
      return input.ReadVarintSizeAsInt(&size) && input.Skip(size);
    case WireType::kFixed32:
      return input.Skip(4);
  }
  return false;
}

}  // namespace tensorcmp
