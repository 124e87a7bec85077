#include "base/spool.h"

#include <algorithm>

namespace tensorcmp {

int64_t Spool::Append(std::string_view bytes) {
  constexpr size_t kMaxTailBytes = 4 << 20;
  const std::scoped_lock lock(mutex_);
  const int64_t offset = written_ + std::ssize(tail_);
  tail_.append(bytes);
  if (can_write_ && tail_.size() >= kMaxTailBytes) can_write_ = WriteTail().ok();
  return offset;
}

absl::Status Spool::WriteTail() {
  if (!file_) {
    TENSORCMP_ASSIGN_OR_RETURN(file_, OutputFile::Temporary());
  }
  TENSORCMP_RETURN_IF_ERROR(file_->Append(tail_));
  written_ += std::ssize(tail_);
  tail_.clear();
  return absl::OkStatus();
}

absl::StatusOr<Bytes> Spool::Read(int64_t offset, int64_t size) {
  const std::scoped_lock lock(mutex_);
  if (size >= kMinMappedBytes) {
    if (can_write_ && offset + size > written_) can_write_ = WriteTail().ok();
    if (offset + size <= written_) return file_->descriptor().Map(offset, size);
  }
  const auto buffer = MakeBuffer(size);
  const int64_t from_file = std::clamp<int64_t>(written_ - offset, 0, size);
  if (from_file > 0) {
    TENSORCMP_RETURN_IF_ERROR(Within("reading a temporary file in TMPDIR",
                                     file_->descriptor().Read(buffer.get(), offset, from_file)));
  }
  if (from_file < size) {
    tail_.copy(reinterpret_cast<char*>(buffer.get() + from_file), size - from_file,
               offset + from_file - written_);
  }
  return Bytes{buffer.get(), buffer};
}

}  // namespace tensorcmp
