#include "base/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <system_error>

namespace tensorcmp {

FileDescriptor::~FileDescriptor() {
  if (number_ >= 0) close(number_);
}

absl::Status Truncated(int64_t needed) {
  return absl::DataLossError(absl::StrCat("the file is truncated: it ends before byte ", needed));
}

absl::Status LastError() {
  return {absl::ErrnoToStatusCode(errno), std::generic_category().message(errno)};
}

absl::StatusOr<std::shared_ptr<const File>> File::Open(const std::string& path) {
  // Without O_NONBLOCK, opening a pipe would wait for its writer.
  return Adopt(path, FileDescriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)));
}

absl::StatusOr<std::shared_ptr<const File>> File::Adopt(const std::string& path,
                                                        FileDescriptor descriptor) {
  struct stat info{};
  if (descriptor.get() < 0 || fstat(descriptor.get(), &info) != 0) return LastError();
  TENSORCMP_RETURN_IF_ERROR(CheckRegular(info.st_mode));
  auto file = std::make_shared<File>(path, std::move(descriptor));
  file->size_ = info.st_size;
  file->modified_nanos_ = static_cast<int64_t>(
      static_cast<uint64_t>(info.st_mtim.tv_sec) * 1'000'000'000 + info.st_mtim.tv_nsec);
  return file;
}

absl::Status File::CheckRegular(unsigned mode) {
  if (S_ISREG(mode)) return absl::OkStatus();
  if (S_ISDIR(mode)) return Invalid("it is a folder; name a file in it");
  if (S_ISLNK(mode)) return Invalid("it is a link that leads to no file");
  return Invalid("it is a pipe or device; save its bytes to a file");
}

absl::StatusOr<Bytes> File::Copy(int64_t offset, int64_t size) const {
  const auto buffer = MakeBuffer(size);
  TENSORCMP_RETURN_IF_ERROR(descriptor_.Read(buffer.get(), offset, size));
  return Bytes{buffer.get(), buffer};
}

absl::Status FileDescriptor::Read(void* out, int64_t offset, int64_t size) const {
  for (int64_t done = 0; done < size;) {
    const ssize_t got =
        pread(number_, static_cast<std::byte*>(out) + done, size - done, offset + done);
    if (got < 0) return LastError();
    if (got == 0) return Truncated(offset + size);
    done += got;
  }
  return absl::OkStatus();
}

absl::StatusOr<Bytes> FileDescriptor::Map(int64_t offset, int64_t size) const {
  struct stat info{};
  if (fstat(number_, &info) != 0) return LastError();
  if (offset + size > info.st_size) return Truncated(offset + size);
  const int64_t lead = offset % sysconf(_SC_PAGESIZE);
  const size_t length = lead + size;
  void* start = mmap(nullptr, length, PROT_READ, MAP_SHARED, number_, offset - lead);
  if (start == MAP_FAILED) return LastError();
  return Bytes{static_cast<const std::byte*>(start) + lead,
               Lease(start, [length](void* mapping) { munmap(mapping, length); })};
}

}  // namespace tensorcmp
