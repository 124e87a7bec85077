// Decides which of the things that files hold beside their tensors can be left out. See Extra.
#pragma once

#include "client/lib/pairing.h"

namespace tensorcmp {

// Takes the side's settings out of its tensors, if the other side has none.
void DropLoneSettings(Role side, std::vector<Tensor>& own, std::span<const Tensor> other,
                      std::vector<std::string>& notes);

// Leaves out the opaque pairs whose bytes are the same, and tells the others how to go on.
absl::Status SettleOpaquePairs(Pairing& pairing);

}  // namespace tensorcmp
