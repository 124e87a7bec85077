// Opens a file of masks, in any format.
#pragma once

#include "client/lib/masks.h"

namespace tensorcmp {

// With `shape`, every mask is reshaped to that. Raw bytes are bool.
absl::StatusOr<Masks> OpenMasks(const std::string& path, const std::optional<Dims>& shape = {});

}  // namespace tensorcmp
