// These sources check their bytes against a CRC or a hash while they are read.
#include <libdeflate.h>
#include <zlib.h>

#include <algorithm>
#include <mutex>

#include "absl/base/thread_annotations.h"
#include "absl/functional/function_ref.h"
#include "base/sha256.h"
#include "core/sources/factories.h"

namespace tensorcmp {
namespace {

class CheckedSource : public Source {
 public:
  CheckedSource(std::shared_ptr<const Source> source, DType type, int64_t size)
      : source_(std::move(source)), type_(type), size_(size) {}

  absl::StatusOr<Bytes> Read(int64_t first, int64_t count) const final {
    TENSORCMP_ASSIGN_OR_RETURN(Bytes bytes, source_->Read(first, count));
    const int64_t start = SizeBytes(type_, first), end = start + SizeBytes(type_, count);
    const std::scoped_lock lock(mutex_);
    const auto add = [this](std::string_view piece) {
      Add(piece);
      checked_bytes_ += std::ssize(piece);
    };
    const bool was_whole = checked_bytes_ == size_;
    TENSORCMP_RETURN_IF_ERROR(ForEachPiece(checked_bytes_, start, add));
    if (checked_bytes_ < end) add(AsText(bytes, end - start).substr(checked_bytes_ - start));
    if (!was_whole && checked_bytes_ == size_) outcome_ = Conclude();
    return outcome_.ok() ? absl::StatusOr<Bytes>(std::move(bytes)) : outcome_;
  }

 protected:
  // These are called under a lock: the first with all the bytes in order, and then the second.
  virtual void Add(std::string_view bytes) const = 0;
  virtual absl::Status Conclude() const = 0;

  // `start` and `end` are both element boundaries.
  absl::Status ForEachPiece(int64_t start, int64_t end,
                            absl::FunctionRef<void(std::string_view)> visit) const {
    constexpr int64_t kPieceBytes = 4 << 20;
    for (; start < end; start += kPieceBytes) {
      const int64_t size = std::min(kPieceBytes, end - start);
      TENSORCMP_ASSIGN_OR_RETURN(const Bytes bytes,
                                 source_->Read(CountIn(type_, start), CountIn(type_, size)));
      visit(AsText(bytes, size));
    }
    return absl::OkStatus();
  }

  const Source& unchecked() const { return *source_; }
  int64_t size() const { return size_; }

 private:
  const std::shared_ptr<const Source> source_;
  const DType type_;
  const int64_t size_;
  mutable std::mutex mutex_;
  mutable int64_t checked_bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  mutable absl::Status outcome_ ABSL_GUARDED_BY(mutex_);
};

class CrcSource final : public CheckedSource {
 public:
  CrcSource(std::shared_ptr<const Source> source, DType type, int64_t size, uint32_t crc,
            std::string path)
      : CheckedSource(std::move(source), type, size), expected_crc_(crc), path_(std::move(path)) {}

  bool is_mappable() const override { return unchecked().is_mappable(); }

  absl::StatusOr<v1::FileRange> FileRangeFrom(int64_t offset) const override {
    TENSORCMP_ASSIGN_OR_RETURN(v1::FileRange range, unchecked().FileRangeFrom(offset));
    uint32_t of_start = 0;
    TENSORCMP_RETURN_IF_ERROR(
        ForEachPiece(0, offset, [&](std::string_view piece) { ExtendCrc(of_start, piece); }));
    // The CRC of the whole is that of its end, xor that of its start moved past the end's length.
    range.set_crc32(expected_crc_ ^ crc32_combine(of_start, 0, size() - offset));
    range.set_size_bytes(size() - offset);
    return range;
  }

 private:
  void Add(std::string_view bytes) const override { ExtendCrc(crc_, bytes); }
  absl::Status Conclude() const override {
    if (crc_ == expected_crc_) return absl::OkStatus();
    return absl::DataLossError(path_ + ": its data is damaged: the CRC is wrong");
  }

  const uint32_t expected_crc_;
  const std::string path_;
  mutable uint32_t crc_ = 0;
};

class HashedSource final : public CheckedSource {
 public:
  HashedSource(std::shared_ptr<const Source> source, DType type, int64_t size, std::string sha256,
               std::function<absl::Status()> mismatch)
      : CheckedSource(std::move(source), type, size),
        sha256_(std::move(sha256)),
        mismatch_(std::move(mismatch)) {}

  std::string_view sha256() const override { return sha256_; }

 private:
  void Add(std::string_view bytes) const override { (hash_ ? *hash_ : hash_.emplace()).Add(bytes); }
  absl::Status Conclude() const override {
    return std::exchange(hash_, std::nullopt)->Hex() == sha256_ ? absl::OkStatus() : mismatch_();
  }

  const std::string sha256_;
  const std::function<absl::Status()> mismatch_;
  mutable std::optional<Sha256> hash_;  // It exists only while the tensor is being read.
};

}  // namespace

void ExtendCrc(uint32_t& crc, std::string_view bytes) {
  if (!bytes.empty()) crc = libdeflate_crc32(crc, bytes.data(), bytes.size());
}

std::shared_ptr<const Source> MakeCheckedSource(std::shared_ptr<const Source> source, DType type,
                                                int64_t size, uint32_t crc, std::string path) {
  return std::make_shared<CrcSource>(std::move(source), type, size, crc, std::move(path));
}

std::shared_ptr<const Source> MakeHashedSource(std::shared_ptr<const Source> source, DType type,
                                               int64_t size, std::string sha256,
                                               std::function<absl::Status()> mismatch) {
  return std::make_shared<HashedSource>(std::move(source), type, size, std::move(sha256),
                                        std::move(mismatch));
}

}  // namespace tensorcmp
