#include "core/sources/allowed_folders.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include "absl/strings/str_join.h"
#include "base/text.h"

namespace tensorcmp {
namespace {

namespace fs = std::filesystem;

bool IsUnder(const fs::path& folder, const fs::path& path) {
  return std::ranges::mismatch(folder, path).in1 == folder.end();
}

// Goes down from the root one name at a time and follows no link, so a link that is swapped in
// after the path was resolved leads nowhere.
absl::StatusOr<std::shared_ptr<const File>> OpenWithoutLinks(const fs::path& path) {
  FileDescriptor folder(AT_FDCWD);
  for (const fs::path& name : path.parent_path()) {
    const int next =
        openat(folder.get(), name.c_str(), O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (next < 0) return LastError();
    folder = FileDescriptor(next);
  }
  // Merely opening a device can have effects, so look first. Adopt looks again.
  const fs::path name = path.filename();
  struct stat info{};
  if (fstatat(folder.get(), name.c_str(), &info, AT_SYMLINK_NOFOLLOW) != 0) return LastError();
  TENSORCMP_RETURN_IF_ERROR(File::CheckRegular(info.st_mode));
  constexpr int kFlags = O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
  return File::Adopt(path, FileDescriptor(openat(folder.get(), name.c_str(), kFlags)));
}

}  // namespace

absl::StatusOr<AllowedFolders> AllowedFolders::Make(std::span<const std::string> paths) {
  AllowedFolders folders;
  for (const std::string& path : paths) {
    std::error_code error;
    const fs::path resolved = fs::canonical(path, error);
    if (error || !fs::is_directory(resolved, error)) {
      return Invalid(Quoted(path), ": ", error ? error.message() : "it is not a folder");
    }
    folders.paths_.push_back(resolved);
  }
  return folders;
}

absl::Status AllowedFolders::CheckNotEmpty() const {
  if (!paths_.empty()) return absl::OkStatus();
  return absl::PermissionDeniedError(
      "the server allows no folder; start it with --allow-dir FOLDER");
}

absl::StatusOr<std::shared_ptr<const File>> AllowedFolders::Open(const std::string& path) const {
  TENSORCMP_RETURN_IF_ERROR(CheckNotEmpty());
  if (!path.starts_with('/') || path.size() >= PATH_MAX || path.find('\0') != std::string::npos) {
    return Invalid("the path must start with /, have no NUL, and be under ", PATH_MAX, " bytes");
  }
  std::error_code error;
  const fs::path resolved = fs::weakly_canonical(path, error);
  const auto is_allowed = [this](const fs::path& place) {
    return std::ranges::any_of(paths_, [&](const fs::path& top) { return IsUnder(top, place); });
  };
  if (!error && is_allowed(resolved)) {
    absl::StatusOr<std::shared_ptr<const File>> file = OpenWithoutLinks(resolved);
    if (absl::IsNotFound(file.status())) {
      return absl::NotFoundError(
          "the server finds no such file; mount the volume at the same path on both sides");
    }
    if (absl::IsPermissionDenied(file.status())) {
      return absl::PermissionDeniedError("the server's user may not read it; change its mode");
    }
    return file;
  }
  const auto show = [](std::string* out, const fs::path& top) { *out += Quoted(top.native()); };
  return absl::PermissionDeniedError(
      absl::StrCat("it does not lead to a place that the server may read; move the file under ",
                   absl::StrJoin(paths_, " or ", show),
                   " and let the server's user reach it, or add its folder with --allow-dir"));
}

}  // namespace tensorcmp
