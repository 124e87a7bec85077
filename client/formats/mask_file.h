// Masks can be read from a file in any tensor format.
#pragma once

#include "client/lib/masks.h"

namespace tensorcmp {

// Reshapes every mask to `shape`, if it is given. Raw bytes are read as bool.
absl::StatusOr<Masks> OpenMasks(const std::string& path, const std::optional<Dims>& shape = {});

}  // namespace tensorcmp
