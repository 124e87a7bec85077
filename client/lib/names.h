// Renames tensors, and finds the name that was probably meant.
#pragma once

#include "client/lib/pairing.h"

namespace tensorcmp {

// Returns the tensors' new names, which are unique, or none if there is no map and no rename. It
// adds a note for the map entries and renames that changed nothing.
absl::StatusOr<std::vector<std::string>> RenameAll(std::span<const Tensor> tensors,
                                                   const PairingOptions& options,
                                                   std::vector<std::string>& notes);

absl::Status CheckRename(const Rename& rename);
// Parses "PATTERN=REPLACEMENT".
absl::StatusOr<Rename> ParseRename(std::string_view text);

// Takes the names that have no partner. If another prefix would pair most, it gives the flag.
std::string PrefixAdvice(std::span<const std::string> actual,
                         std::span<const std::string> expected);

// Returns, for each name, the candidate that is fewest edits away, or "" if there are none. Among
// very many candidates, it tries only those that start or end most like the name.
std::vector<std::string> NearestNames(std::span<const std::string> names,
                                      std::span<const std::string> candidates);

}  // namespace tensorcmp
