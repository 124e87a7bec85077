// Decides which of a file's masks serves which pair.
#pragma once

#include "client/lib/tensor.h"

namespace tensorcmp {

struct Masks {
  std::string path;  // For messages.
  std::vector<Tensor> tensors;
  std::vector<std::string> notes, parts;  // As in a TensorFile.
};

// A mask serves the pair that has its name, or else the one whose actual has. A lone mask that has
// the name of none serves them all, so pass the pairs that are left out too: Pairing::AllPairs.
// The other pairs keep what they had. It notes the masks that are left over, and fails if all are.
absl::Status AttachMasks(const Masks& masks, std::span<TensorPair* const> pairs,
                         std::vector<std::string>& notes);

}  // namespace tensorcmp
