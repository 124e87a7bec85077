// Writes a file that stays invisible to others until it is complete.
#pragma once

#include <filesystem>

#include "base/file.h"

namespace tensorcmp {

// The names of unfinished files start with this.
inline constexpr std::string_view kUnfinishedPrefix = ".tensorcmp-";

class OutputFile {
 public:
  // Leaves whatever is at `path` untouched until Commit. It follows a symbolic link.
  static absl::StatusOr<OutputFile> Replacing(const std::filesystem::path& path);
  // Creates an unnamed file in TMPDIR, which takes up space only while it is open or mapped.
  static absl::StatusOr<OutputFile> Temporary();

  absl::Status Append(std::string_view bytes);
  // The descriptor can read back what has been appended.
  const FileDescriptor& descriptor() const { return descriptor_; }

  // Syncs and closes the file, so that many can wait for their Commit. Only that may follow.
  absl::Status Close();
  // Closes the file and moves it into place, or to `path` in the same folder. No call may follow.
  absl::Status Commit() { return CommitAs(target_); }
  absl::Status CommitAs(const std::string& path);

 private:
  struct Remove {
    void operator()(std::string* path) const;
  };
  using TempPath = std::unique_ptr<std::string, Remove>;

  OutputFile(FileDescriptor descriptor, TempPath temp_path, std::string target)
      : descriptor_(std::move(descriptor)),
        temp_path_(std::move(temp_path)),
        target_(std::move(target)) {}

  FileDescriptor descriptor_;
  TempPath temp_path_;
  std::string target_;
};

}  // namespace tensorcmp
