#include "client/formats/content.h"

#include <atomic>
#include <filesystem>
#include <mutex>

#include "absl/base/thread_annotations.h"
#include "client/formats/tensor_file.h"
#include "core/sources/factories.h"

namespace tensorcmp {
namespace {

std::atomic<int> open_count = 0;
std::atomic<Reading> file_reading = Reading::kMapped;

// Reopens its file for each read once kMaxOpenFiles are open, since a folder may hold more files
// than a process may have open.
class FileBytes final : public Source {
 public:
  explicit FileBytes(const std::shared_ptr<const File>& file)
      : size_(file->size()), modified_nanos_(file->modified_nanos()) {
    if (open_count++ < kMaxOpenFiles) {
      open_source_ = MakeFileSource(file, 0, DType::kU8, reading_);
    } else {
      std::error_code ignored;
      path_ = std::filesystem::absolute(file->path(), ignored);
      --open_count;
    }
  }
  ~FileBytes() override { open_count -= open_source_ != nullptr ? 1 : 0; }

  absl::StatusOr<Bytes> Read(int64_t first, int64_t count) const override {
    TENSORCMP_ASSIGN_OR_RETURN(const SharedSource source, Open());
    return source->Read(first, count);
  }
  bool is_mappable() const override { return reading_ == Reading::kMapped; }
  absl::StatusOr<v1::FileRange> FileRangeFrom(int64_t offset) const override {
    TENSORCMP_ASSIGN_OR_RETURN(const SharedSource source, Open());
    return source->FileRangeFrom(offset);
  }

 private:
  static constexpr int kMaxOpenFiles = 64;

  absl::StatusOr<SharedSource> Open() const {
    if (open_source_ != nullptr) return open_source_;
    const absl::StatusOr<std::shared_ptr<const File>> file = File::Open(path_);
    if (!file.ok()) return Within(path_, file.status());
    if ((*file)->size() != size_ || (*file)->modified_nanos() != modified_nanos_) {
      return absl::DataLossError(path_ + ": the file has changed since its header was read");
    }
    return MakeFileSource(*file, 0, DType::kU8, reading_);
  }

  const Reading reading_ = file_reading;
  SharedSource open_source_;
  std::string path_;
  int64_t size_, modified_nanos_;
};

class DecodedSource final : public Source {
 public:
  DecodedSource(std::string path, int64_t size, std::function<std::unique_ptr<Decoder>()> start)
      : path_(std::move(path)), size_(size), start_(std::move(start)) {}

  absl::StatusOr<Bytes> Read(int64_t first, int64_t count) const override {
    const auto out = MakeBuffer(count);
    const std::scoped_lock lock(mutex_);
    const absl::Status status = Decode(first, {out.get(), static_cast<size_t>(count)});
    if (!status.ok() || at_ == size_) decoder_.reset();
    if (!status.ok()) return Within(path_, status);
    return Bytes{out.get(), out};
  }

 private:
  absl::Status Decode(int64_t first, std::span<std::byte> out) const {
    if (decoder_ == nullptr || first < at_) decoder_ = start_(), at_ = 0;
    while (at_ < first) {
      std::array<std::byte, 16 << 10> skipped;
      const int64_t size = std::min(first - at_, std::ssize(skipped));
      TENSORCMP_RETURN_IF_ERROR(decoder_->Next(std::span(skipped).first(size)));
      at_ += size;
    }
    at_ += std::ssize(out);
    return decoder_->Next(out);
  }

  std::string path_;
  int64_t size_;
  std::function<std::unique_ptr<Decoder>()> start_;
  mutable std::mutex mutex_;
  mutable std::unique_ptr<Decoder> decoder_ ABSL_GUARDED_BY(mutex_);
  mutable int64_t at_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace

void NeverMapFiles() { file_reading = Reading::kCopied; }

absl::StatusOr<Content> Content::OfFile(const std::string& path) {
  TENSORCMP_ASSIGN_OR_RETURN(const std::shared_ptr<const File> file, File::Open(path));
  return Content(file->size(), [bytes = std::make_shared<FileBytes>(file)] { return bytes; });
}

absl::StatusOr<Bytes> Content::Read(int64_t offset, int64_t size) const {
  if (offset + size > size_) return Truncated(offset + size);
  return size > 0 ? header_source_->Read(offset, size) : Bytes{};
}

absl::StatusOr<std::string> Content::ReadText(int64_t offset, int64_t size) const {
  TENSORCMP_ASSIGN_OR_RETURN(const Bytes bytes, Read(offset, size));
  return std::string(AsText(bytes, size));
}

Content Content::Part(int64_t offset, int64_t size) const {
  return {size, [open = open_, offset] { return MakeSliceSource(open(), offset, DType::kU8); }};
}

SharedSource Content::Elements(DType type, int64_t offset) const {
  return MakeSliceSource(open_(), offset, type);
}

bool ContentStream::Next(const void** data, int* size) {
  constexpr int64_t kPieceBytes = 64 << 10;
  *size = static_cast<int>(std::min(kPieceBytes, content_.size() - at_));
  absl::StatusOr<Bytes> piece = content_.Read(at_, *size);
  status_.Update(piece.status());
  if (!piece.ok() || *size == 0) return false;
  piece_ = *std::move(piece);
  *data = piece_.data;
  at_ += *size;
  return true;
}

bool ContentStream::Skip(int count) {
  const bool fits = count <= content_.size() - at_;
  at_ = fits ? at_ + count : content_.size();
  return fits;
}

SharedSource MakeDecodedSource(std::string path, int64_t size,
                               std::function<std::unique_ptr<Decoder>()> start) {
  return std::make_shared<DecodedSource>(std::move(path), size, std::move(start));
}

}  // namespace tensorcmp
