#include "base/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <random>

namespace tensorcmp {
namespace {

std::string TempPathIn(const std::filesystem::path& folder) {
  std::random_device random;
  return folder / absl::StrCat(kUnfinishedPrefix, absl::Hex(random()), absl::Hex(random()));
}

FileDescriptor Create(const std::string& path, mode_t mode) {
  return FileDescriptor(open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode));
}

}  // namespace

void OutputFile::Remove::operator()(std::string* path) const {
  unlink(path->c_str());
  delete path;
}

absl::StatusOr<OutputFile> OutputFile::Replacing(const std::filesystem::path& path) {
  std::error_code error;
  const std::filesystem::path target = std::filesystem::weakly_canonical(path, error);
  if (error) return absl::ErrnoToStatus(error.value(), "cannot find its folder");
  std::string temp_path = TempPathIn(target.parent_path());
  FileDescriptor descriptor = Create(temp_path, 0666);
  if (descriptor.get() < 0) return LastError();
  // A file that was private must stay so.
  if (struct stat old{}; stat(target.c_str(), &old) == 0)
    fchmod(descriptor.get(), old.st_mode & 0777);
  return OutputFile(std::move(descriptor), TempPath(new std::string(std::move(temp_path))), target);
}

absl::StatusOr<OutputFile> OutputFile::Temporary() {
  std::error_code error;
  const std::filesystem::path folder = std::filesystem::temp_directory_path(error);
  if (error) return Invalid(error.message());
  const std::string temp_path = TempPathIn(folder);
  FileDescriptor descriptor = Create(temp_path, 0600);
  if (descriptor.get() < 0 || unlink(temp_path.c_str()) != 0) return LastError();
  return OutputFile(std::move(descriptor), nullptr, folder);
}

absl::Status OutputFile::Append(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor_.get(), bytes.data(), bytes.size());
    if (written < 0) return LastError();
    bytes.remove_prefix(written);
  }
  return absl::OkStatus();
}

absl::Status OutputFile::Close() {
  if (descriptor_.get() >= 0 && fsync(descriptor_.get()) != 0) return LastError();
  descriptor_ = FileDescriptor(-1);
  return absl::OkStatus();
}

absl::Status OutputFile::CommitAs(const std::string& path) {
  TENSORCMP_RETURN_IF_ERROR(Close());
  return rename(temp_path_->c_str(), path.c_str()) == 0 ? absl::OkStatus() : LastError();
}

}  // namespace tensorcmp
