#include "client/formats/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <system_error>
#include <vector>

namespace tensorcmp {
namespace {

absl::Status LastError() {
  return {absl::ErrnoToStatusCode(errno), std::generic_category().message(errno)};
}

absl::Status Truncated(int64_t needed) {
  return absl::DataLossError(absl::StrCat("the file is truncated: it ends before byte ", needed));
}

class FileSource final : public Source {
 public:
  FileSource(std::shared_ptr<const File> file, int64_t offset, DType type)
      : file_(std::move(file)), offset_(offset), type_(type) {}

  absl::StatusOr<Bytes> Read(int64_t first, int64_t count) const override {
    absl::StatusOr<Bytes> bytes =
        ReadRange(offset_ + SizeBytes(type_, first), SizeBytes(type_, count));
    return bytes.ok() ? bytes : Within(file_->path(), bytes.status());
  }

 private:
  absl::StatusOr<Bytes> ReadRange(int64_t offset, int64_t size) const {
    constexpr int64_t kWorthMapping = 128 << 10;
    if (size >= kWorthMapping) return file_->Map(offset, size);
    TENSORCMP_ASSIGN_OR_RETURN(std::string bytes, file_->Read(offset, size));
    const auto owner = std::make_shared<const std::string>(std::move(bytes));
    return Bytes{reinterpret_cast<const std::byte*>(owner->data()), owner};
  }

  std::shared_ptr<const File> file_;
  int64_t offset_;
  DType type_;
};

class SwappedSource final : public Source {
 public:
  SwappedSource(std::shared_ptr<const Source> source, DType type)
      : source_(std::move(source)), type_(type) {}

  absl::StatusOr<Bytes> Read(int64_t first, int64_t count) const override {
    TENSORCMP_ASSIGN_OR_RETURN(const Bytes in, source_->Read(first, count));
    const auto out = std::make_shared<std::vector<std::byte>>(SizeBytes(type_, count));
    VisitType(type_, [&](auto type) {
      constexpr int kSize = decltype(type)::kBytes;
      std::byte* to = out->data();
      for (int64_t at = 0; at < count * kSize; at += kSize) {
        std::reverse_copy(in.data + at, in.data + at + kSize, to + at);
      }
    });
    return Bytes{out->data(), out};
  }

 private:
  std::shared_ptr<const Source> source_;
  DType type_;
};

}  // namespace

absl::StatusOr<std::shared_ptr<const File>> File::Open(const std::string& path) {
  // Without O_NONBLOCK, opening a pipe would wait for its writer.
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) return LastError();
  auto file = std::make_shared<File>(path, descriptor);
  struct stat info{};
  if (fstat(descriptor, &info) != 0) return LastError();
  if (S_ISDIR(info.st_mode)) return Invalid("it is a folder; name a file in it");
  if (!S_ISREG(info.st_mode)) return Invalid("it is a pipe or device; save the tensor to a file");
  file->size_ = info.st_size;
  return file;
}

File::~File() { close(descriptor_); }

std::string File::stem() const { return std::filesystem::path(path_).stem(); }

absl::StatusOr<std::string> File::Read(int64_t offset, int64_t size) const {
  if (offset + size > size_) return Truncated(offset + size);
  std::string bytes(size, '\0');
  for (int64_t done = 0; done < size;) {
    const ssize_t got = pread(descriptor_, &bytes[done], size - done, offset + done);
    if (got < 0) return LastError();
    if (got == 0) return Truncated(offset + size);
    done += got;
  }
  return bytes;
}

absl::StatusOr<Bytes> File::Map(int64_t offset, int64_t size) const {
  struct stat info{};
  if (fstat(descriptor_, &info) != 0) return LastError();
  if (offset + size > info.st_size) return Truncated(offset + size);
  const int64_t lead = offset % sysconf(_SC_PAGESIZE);
  const size_t length = lead + size;
  void* start = mmap(nullptr, length, PROT_READ, MAP_SHARED, descriptor_, offset - lead);
  if (start == MAP_FAILED) return LastError();
  return Bytes{static_cast<const std::byte*>(start) + lead,
               Lease(start, [length](void* mapping) { munmap(mapping, length); })};
}

std::shared_ptr<const Source> MakeFileSource(std::shared_ptr<const File> file, int64_t offset,
                                             DType type) {
  return std::make_shared<FileSource>(std::move(file), offset, type);
}

std::shared_ptr<const Source> SwapBytes(std::shared_ptr<const Source> source, DType type) {
  return std::make_shared<SwappedSource>(std::move(source), type);
}

}  // namespace tensorcmp
