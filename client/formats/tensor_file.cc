#include "client/formats/tensor_file.h"

#include <array>

#include "absl/strings/match.h"
#include "client/formats/readers.h"

namespace tensorcmp {
namespace {

struct Format {
  std::string_view extension;
  bool (*has_signature)(std::string_view start);
  absl::StatusOr<TensorFile> (*read)(const SharedFile&, const FileHints&);
};

constexpr std::array kFormats = {
    Format{".npy", LooksLikeNpy, ReadNpy},
    Format{".safetensors", LooksLikeSafetensors, ReadSafetensors},
};

// Files that people mistake for ours.
struct Lookalike {
  std::string_view signature;
  std::string_view message;
};

constexpr std::array kLookalikes = {
    Lookalike{"PK\x03\x04",
              "it is a zip archive, such as .npz or .pt; save it as .npy or .safetensors"},
    Lookalike{"version https://", "it is a Git LFS pointer, not the data; run git lfs pull"},
};

absl::StatusOr<TensorFile> Read(const std::string& path, const FileHints& hints) {
  TENSORCMP_ASSIGN_OR_RETURN(const SharedFile file, File::Open(path));
  TENSORCMP_ASSIGN_OR_RETURN(const std::string start,
                             file->Read(0, std::min(kSignatureBytes, file->size())));
  for (const Format& format : kFormats) {
    if (format.has_signature(start)) return format.read(file, hints);
  }
  for (const Lookalike& lookalike : kLookalikes) {
    if (start.starts_with(lookalike.signature)) return Invalid(lookalike.message);
  }
  for (const Format& format : kFormats) {
    if (!absl::EndsWithIgnoreCase(path, format.extension)) continue;
    if (start.empty()) return Invalid("the file is empty");
    return Invalid("it does not start as a ", format.extension,
                   " file does; it is truncated or of another format");
  }
  return ReadRaw(file, hints);
}

}  // namespace

absl::StatusOr<TensorFile> OpenTensorFile(const std::string& path, const FileHints& hints) {
  absl::StatusOr<TensorFile> file = Read(path, hints);
  return file.ok() ? std::move(file) : Within(path, file.status());
}

}  // namespace tensorcmp
