// Restricts the files that a caller may name to a set of folders.
#pragma once

#include <filesystem>
#include <span>
#include <vector>

#include "core/sources/factories.h"

namespace tensorcmp {

class AllowedFolders {
 public:
  // Fails unless each path is a folder.
  static absl::StatusOr<AllowedFolders> Make(std::span<const std::string> paths);

  // The paths are absolute, with links resolved.
  const std::vector<std::filesystem::path>& paths() const { return paths_; }
  // Fails, saying what to change, if no folder is allowed.
  absl::Status CheckNotEmpty() const;

  // Opens a regular file that is under one of the folders once links and ".." are resolved. The
  // error for any other path is the same whether or not something is there.
  absl::StatusOr<std::shared_ptr<const File>> Open(const std::string& path) const;

 private:
  std::vector<std::filesystem::path> paths_;
};

}  // namespace tensorcmp
