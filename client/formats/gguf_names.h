// Undoes what llama.cpp's converter does to a Hugging Face model's names and layouts.
#pragma once

#include "client/lib/tensor.h"

namespace tensorcmp {

struct GgufModel {
  std::string architecture;
  int64_t query_heads = 0, key_heads = 0;
};

// Returns null for an architecture or a name that it does not know.
std::shared_ptr<const Alias> HuggingFaceAlias(const GgufModel& model, std::string_view name);

}  // namespace tensorcmp
