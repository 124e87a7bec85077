// Decides which of a file's masks serves which pair.
#pragma once

#include "client/lib/tensor.h"

namespace tensorcmp {

struct Masks {
  std::string path;  // For messages.
  std::vector<Tensor> tensors;
  std::vector<std::string> notes, parts;  // As in a TensorFile.
};

// A mask serves the pair that has its name. A lone one that has the name of none serves them all.
// The other pairs keep what they had. It notes the masks that are left over, and fails if all are.
// `others` are tensors that may have a mask though they are in none of the pairs.
absl::Status AttachMasks(const Masks& masks, std::span<TensorPair* const> pairs,
                         std::vector<std::string>& notes, std::span<const Tensor> others = {});

}  // namespace tensorcmp
