// Reads and maps ranges of open files.
#pragma once

#include <memory>
#include <string>
#include <utility>

#include "base/bytes.h"
#include "base/status.h"

namespace tensorcmp {

// A range smaller than this is quicker to copy than to map.
inline constexpr int64_t kMinMappedBytes = 128 << 10;

class FileDescriptor {
 public:
  explicit FileDescriptor(int number) : number_(number) {}
  FileDescriptor(FileDescriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  FileDescriptor& operator=(FileDescriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~FileDescriptor();

  int get() const { return number_; }
  // Both fail if the file ends before the range does. A mapping may outlive the descriptor.
  absl::Status Read(void* out, int64_t offset, int64_t size) const;
  absl::StatusOr<Bytes> Map(int64_t offset, int64_t size) const;

 private:
  int number_;
};

// Returns the current errno as a status.
absl::Status LastError();
// Returns the error for a file that ends before byte `needed`.
absl::Status Truncated(int64_t needed);

class File {
 public:
  // Accepts only regular files, since a tensor may be read out of order or twice.
  static absl::StatusOr<std::shared_ptr<const File>> Open(const std::string& path);
  // Does the same with the result of an open call. If that call failed, errno must still say why.
  static absl::StatusOr<std::shared_ptr<const File>> Adopt(const std::string& path,
                                                           FileDescriptor descriptor);
  // Fails with the kind of file that this st_mode describes, unless it is a regular file.
  static absl::Status CheckRegular(unsigned mode);
  File(std::string path, FileDescriptor descriptor)
      : path_(std::move(path)), descriptor_(std::move(descriptor)) {}

  const std::string& path() const { return path_; }
  // The size and the time are recorded when the file is opened.
  int64_t size() const { return size_; }
  int64_t modified_nanos() const { return modified_nanos_; }

  // Both fail if the file ends before the range does.
  absl::StatusOr<Bytes> Copy(int64_t offset, int64_t size) const;
  absl::StatusOr<Bytes> Map(int64_t offset, int64_t size) const {
    return descriptor_.Map(offset, size);
  }

 private:
  std::string path_;
  FileDescriptor descriptor_;
  int64_t size_ = 0;
  int64_t modified_nanos_ = 0;
};

}  // namespace tensorcmp
