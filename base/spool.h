// Bytes that are written once and read again, and that may be too many for memory.
#pragma once

#include <mutex>
#include <optional>
#include <string>

#include "base/output_file.h"

namespace tensorcmp {

// Past a few MiB they go to a nameless file in TMPDIR. If that cannot be written, they stay in
// memory. Any thread may use it.
class Spool {
 public:
  // Returns the offset of the first of them.
  int64_t Append(std::string_view bytes);
  // The range has been appended. A long one is mapped, and so takes no memory.
  absl::StatusOr<Bytes> Read(int64_t offset, int64_t size);

 private:
  absl::Status WriteTail();

  std::mutex mutex_;  // Guards all that follows.
  std::optional<OutputFile> file_;
  int64_t written_ = 0;
  std::string tail_;  // What comes after the written bytes.
  bool can_write_ = true;
};

}  // namespace tensorcmp
