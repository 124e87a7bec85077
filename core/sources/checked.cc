#include <libdeflate.h>
#include <zlib.h>

#include <algorithm>
#include <mutex>

#include "absl/base/thread_annotations.h"
#include "core/sources/factories.h"

namespace tensorcmp {
namespace {

class CheckedSource final : public Source {
 public:
  CheckedSource(std::shared_ptr<const Source> source, DType type, int64_t size, uint32_t crc,
                std::string path)
      : source_(std::move(source)),
        type_(type),
        size_(size),
        expected_crc_(crc),
        path_(std::move(path)) {}

  absl::StatusOr<Bytes> Read(int64_t first, int64_t count) const override {
    TENSORCMP_ASSIGN_OR_RETURN(Bytes bytes, source_->Read(first, count));
    const int64_t start = SizeBytes(type_, first), end = start + SizeBytes(type_, count);
    const std::scoped_lock lock(mutex_);
    if (checked_bytes_ < start) {
      TENSORCMP_ASSIGN_OR_RETURN(crc_, Extend(crc_, checked_bytes_, start));
      checked_bytes_ = start;
    }
    if (checked_bytes_ < end) {
      crc_ = libdeflate_crc32(crc_, bytes.data + (checked_bytes_ - start), end - checked_bytes_);
      checked_bytes_ = end;
    }
    if (checked_bytes_ < size_ || crc_ == expected_crc_) return bytes;
    return absl::DataLossError(path_ + ": its data is damaged: the CRC is wrong");
  }

  bool is_mappable() const override { return source_->is_mappable(); }

  absl::StatusOr<v1::FileRange> FileRangeFrom(int64_t offset) const override {
    TENSORCMP_ASSIGN_OR_RETURN(v1::FileRange range, source_->FileRangeFrom(offset));
    TENSORCMP_ASSIGN_OR_RETURN(const uint32_t of_start, Extend(0, 0, offset));
    // The CRC of the whole is that of its end, xor that of its start moved past the end's length.
    range.set_crc32(expected_crc_ ^ crc32_combine(of_start, 0, size_ - offset));
    range.set_size_bytes(size_ - offset);
    return range;
  }

 private:
  // Extends `crc` over the bytes from `start` to `end`, which are both element boundaries.
  absl::StatusOr<uint32_t> Extend(uint32_t crc, int64_t start, int64_t end) const {
    constexpr int64_t kPieceBytes = 4 << 20;
    for (; start < end; start += kPieceBytes) {
      const int64_t size = std::min(kPieceBytes, end - start);
      TENSORCMP_ASSIGN_OR_RETURN(const Bytes bytes,
                                 source_->Read(CountIn(type_, start), CountIn(type_, size)));
      crc = libdeflate_crc32(crc, bytes.data, size);
    }
    return crc;
  }

  const std::shared_ptr<const Source> source_;
  const DType type_;
  const int64_t size_;
  const uint32_t expected_crc_;
  const std::string path_;
  mutable std::mutex mutex_;
  mutable int64_t checked_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  mutable uint32_t crc_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace

std::shared_ptr<const Source> MakeCheckedSource(std::shared_ptr<const Source> source, DType type,
                                                int64_t size, uint32_t crc, std::string path) {
  return std::make_shared<CheckedSource>(std::move(source), type, size, crc, std::move(path));
}

}  // namespace tensorcmp
