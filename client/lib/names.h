// Renames tensors, and finds the name that was probably meant.
#pragma once

#include "client/lib/pairing.h"

namespace tensorcmp {

// The tensors' new names, which are unique, or none if there is no map and no rename. It notes the
// entries and renames that changed nothing.
absl::StatusOr<std::vector<std::string>> RenameAll(std::span<const Tensor> tensors,
                                                   const PairingOptions& options,
                                                   std::vector<std::string>& notes);

// "PATTERN=REPLACEMENT".
absl::StatusOr<Rename> ParseRename(std::string_view text);

// For each name, the candidate that is fewest edits away, or "" if there are none. Among very many,
// only those that start or end most like it are tried.
std::vector<std::string> NearestNames(std::span<const std::string> names,
                                      std::span<const std::string> candidates);

}  // namespace tensorcmp
