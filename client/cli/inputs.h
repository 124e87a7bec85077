// From the files that `tensorcmp compare` is given to the pairs that it compares.
#pragma once

#include "client/cli/scales.h"
#include "client/lib/pairing.h"

namespace tensorcmp {

struct InputFlags {
  struct ForFile {
    FileHints hints;
    ScaleFlags scales;
  };

  std::array<std::optional<std::string>, kTensorRoles> paths;
  ForFile shared;
  std::array<ForFile, kTensorRoles> own;  // From --actual-dtype and the like.
  std::optional<Dims> mask_shape;
  std::optional<std::string> name_map;
  PairingOptions pairing;

  // Whatever may be the path of a file to be read.
  std::vector<std::string> NamedPaths() const;
};

// What the flags for one role's file start with, such as "--actual-".
std::string PrefixOf(int role);

// Adds to `parts` the files that it reads through a folder or an index, whether or not it fails.
absl::StatusOr<Pairing> OpenPairs(const InputFlags& flags, std::vector<std::string>& parts);

}  // namespace tensorcmp
