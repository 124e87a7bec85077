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

// Told each file that is read through a folder or an index, even if the pairs then fail to open.
using NotePart = std::function<void(const std::string& path)>;

absl::StatusOr<Pairing> OpenPairs(const InputFlags& flags, const NotePart& note_part);

}  // namespace tensorcmp
