#include <utf8_validity.h>

#include <filesystem>
#include <system_error>

#include "core/sources/factories.h"

namespace tensorcmp {
namespace {

class FileSource final : public Source {
 public:
  FileSource(std::shared_ptr<const File> file, int64_t offset, DType type, Reading reading)
      : file_(std::move(file)), offset_(offset), type_(type), reading_(reading) {}

  absl::StatusOr<Bytes> Read(int64_t first, int64_t count) const override {
    const int64_t offset = offset_ + SizeBytes(type_, first), size = SizeBytes(type_, count);
    absl::StatusOr<Bytes> bytes = reading_ == Reading::kMapped && size >= kMinMappedBytes
                                      ? file_->Map(offset, size)
                                      : file_->Copy(offset, size);
    return bytes.ok() ? bytes : Within(file_->path(), bytes.status());
  }

  bool is_mappable() const override { return reading_ == Reading::kMapped; }

  absl::StatusOr<v1::FileRange> FileRangeFrom(int64_t offset) const override {
    std::error_code error;
    const std::string path = std::filesystem::canonical(file_->path(), error);
    if (error) return Invalid(file_->path(), ": ", error.message());
    if (!utf8_range::IsStructurallyValid(path)) return Invalid("its file's path is not UTF-8");
    v1::FileRange range;
    range.set_path(path);
    range.set_offset_bytes(offset_ + offset);
    range.set_modified_nanos(file_->modified_nanos());
    return range;
  }

 private:
  std::shared_ptr<const File> file_;
  int64_t offset_;
  DType type_;
  Reading reading_;
};

}  // namespace

std::shared_ptr<const Source> MakeFileSource(std::shared_ptr<const File> file, int64_t offset,
                                             DType type, Reading reading) {
  return std::make_shared<FileSource>(std::move(file), offset, type, reading);
}

}  // namespace tensorcmp
