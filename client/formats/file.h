// An open file, and the source that reads a tensor from a range of it.
#pragma once

#include <memory>
#include <string>

#include "core/sources/source.h"
#include "kernels/status.h"

namespace tensorcmp {

class File {
 public:
  // Only regular files, since a tensor may be read out of order or twice.
  static absl::StatusOr<std::shared_ptr<const File>> Open(const std::string& path);
  File(std::string path, int descriptor) : path_(std::move(path)), descriptor_(descriptor) {}
  File(const File&) = delete;
  File& operator=(const File&) = delete;
  ~File();

  const std::string& path() const { return path_; }
  // The file's name without its folder and last extension.
  std::string stem() const;
  // As it was when opened.
  int64_t size() const { return size_; }

  // Both fail if the file ends before the range does.
  absl::StatusOr<std::string> Read(int64_t offset, int64_t size) const;
  absl::StatusOr<Bytes> Map(int64_t offset, int64_t size) const;

 private:
  std::string path_;
  int descriptor_;
  int64_t size_ = 0;
};

// Dense elements that start at `offset`. Only the range that is being read is in memory.
std::shared_ptr<const Source> MakeFileSource(std::shared_ptr<const File> file, int64_t offset,
                                             DType type);

// The elements of `source` with their bytes reversed.
std::shared_ptr<const Source> SwapBytes(std::shared_ptr<const Source> source, DType type);

}  // namespace tensorcmp
