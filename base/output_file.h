// A file that is being written, and that nobody sees until it is whole.
#pragma once

#include <filesystem>

#include "base/file.h"

namespace tensorcmp {

class OutputFile {
 public:
  // Whatever is at `path` stays as it is until Commit. A link is followed.
  static absl::StatusOr<OutputFile> Replacing(const std::filesystem::path& path);
  // It is in TMPDIR, has no name, and takes up space only while it is open or mapped.
  static absl::StatusOr<OutputFile> Temporary();

  absl::Status Append(std::string_view bytes);
  // For reading what has been appended.
  const FileDescriptor& descriptor() const { return descriptor_; }

  // The last call.
  absl::Status Commit();

 private:
  struct Remove {
    void operator()(std::string* path) const;
  };
  using Draft = std::unique_ptr<std::string, Remove>;

  OutputFile(FileDescriptor descriptor, Draft draft, std::string target)
      : descriptor_(std::move(descriptor)), draft_(std::move(draft)), target_(std::move(target)) {}

  FileDescriptor descriptor_;
  Draft draft_;
  std::string target_;
};

}  // namespace tensorcmp
