// Decides which of the things that files hold beside their tensors can be left out. See Extra.
#pragma once

#include "client/lib/pairing.h"

namespace tensorcmp {

// Removes the settings from `own` if the other side has none.
void DropOneSidedSettings(Role side, std::vector<Tensor>& own, std::span<const Tensor> other,
                          std::vector<std::string>& notes);

// Leaves out the opaque pairs whose bytes are equal, and adds advice to the others' faults.
absl::Status CompareOpaquePairs(Pairing& pairing);

}  // namespace tensorcmp
