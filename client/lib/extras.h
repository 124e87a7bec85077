// Decides which of the things that files hold beside their tensors can be left out. See Extra.
#pragma once

#include "client/lib/pairing.h"

namespace tensorcmp {

// Returns the side's tensors without its settings, if it has some and the other side has none.
std::optional<std::vector<Tensor>> WithoutLoneSettings(Role side, std::span<const Tensor> own,
                                                       std::span<const Tensor> other,
                                                       std::vector<std::string>& notes);

// Leaves out the opaque pairs whose bytes are the same, and tells the others how to go on.
absl::Status SettleOpaquePairs(Pairing& pairing);

}  // namespace tensorcmp
