// Assigns a file's masks to pairs.
#pragma once

#include "client/lib/tensor.h"

namespace tensorcmp {

struct Masks {
  std::string path;  // It is used in messages.
  std::vector<Tensor> tensors;
  std::vector<std::string> notes, parts;  // These mean the same as in TensorFile.
};

// A mask goes to the pair with its name, or else to the one whose actual has that name. A single
// mask that matches no pair goes to all, so include the left-out pairs (Pairing::AllPairs). Other
// pairs keep their masks. Unused masks get a note, and it is an error if all are unused.
absl::Status AttachMasks(const Masks& masks, std::span<TensorPair* const> pairs,
                         std::vector<std::string>& notes);

}  // namespace tensorcmp
