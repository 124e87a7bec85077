// Stores bytes that are written once, are read back later, and may not fit in memory.
#pragma once

#include <mutex>
#include <optional>
#include <string>

#include "absl/base/thread_annotations.h"
#include "base/output_file.h"

namespace tensorcmp {

// Past a few MiB, the bytes go to an unnamed file in TMPDIR. If that cannot be written, they stay
// in memory. The class is thread-safe.
class Spool {
 public:
  // Returns the offset at which the bytes were stored.
  int64_t Append(std::string_view bytes);
  // Reads a range that has been appended. A long one is mapped, and so takes no memory.
  absl::StatusOr<Bytes> Read(int64_t offset, int64_t size);

 private:
  absl::Status WriteTail();

  std::mutex mutex_;
  std::optional<OutputFile> file_ ABSL_GUARDED_BY(mutex_);
  int64_t written_ ABSL_GUARDED_BY(mutex_) = 0;
  std::string tail_ ABSL_GUARDED_BY(mutex_);  // These bytes follow those in the file.
  bool can_write_ ABSL_GUARDED_BY(mutex_) = true;
};

}  // namespace tensorcmp
