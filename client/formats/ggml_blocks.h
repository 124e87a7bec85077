// GGUF's element types. Most are blocks of small codes, with their scales before or after them.
#pragma once

#include "client/formats/content.h"

namespace tensorcmp {

struct GgmlType {
  uint32_t number;
  std::string_view name;
  // This is the type of the elements, which for blocks is f32. It is unset if they cannot be read.
  std::optional<DType> type;
  int block_elements = 1, block_bytes = 0;
  void (*decode)(const uint8_t* block, float* out) = nullptr;

  int64_t SizeOf(int64_t count) const;
  // The elements start at `offset`, and fill whole blocks.
  SharedSource Elements(const Content& content, int64_t offset) const;
};

// Returns null for a number that it does not know.
const GgmlType* FindGgmlType(uint32_t number);

}  // namespace tensorcmp
