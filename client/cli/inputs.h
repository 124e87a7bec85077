// This turns the files that `tensorcmp compare` is given into the pairs that it compares.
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
  std::array<ForFile, kTensorRoles> own;  // Flags such as --actual-dtype set these.
  std::optional<Dims> mask_shape;
  std::optional<std::string> name_map;
  PairingOptions pairing;

  FileHints HintsFor(int role) const;
  // Returns every argument that may be the path of an input file.
  std::vector<std::string> NamedPaths() const;
};

// Receives each file that is read, even if OpenPairs then fails. Its arguments are those of
// RecordedRun::AddFile.
using FileCallback =
    std::function<void(std::string_view role, const std::string& path, bool is_in_plan)>;

absl::StatusOr<Pairing> OpenPairs(const InputFlags& flags, const FileCallback& on_file);

}  // namespace tensorcmp
