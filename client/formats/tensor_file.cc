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

// Empty if the file starts with no signature that we know.
std::optional<absl::StatusOr<TensorFile>> ReadBySignature(const SharedFile& file,
                                                          std::string_view start,
                                                          const FileHints& hints) {
  for (const Format& format : kFormats) {
    if (format.has_signature(start)) return format.read(file, hints);
  }
  for (const Lookalike& lookalike : kLookalikes) {
    if (start.starts_with(lookalike.signature)) return Invalid(lookalike.message);
  }
  return std::nullopt;
}

absl::StatusOr<TensorFile> Read(const std::string& path, const FileHints& hints) {
  TENSORCMP_ASSIGN_OR_RETURN(const SharedFile file, File::Open(path));
  TENSORCMP_ASSIGN_OR_RETURN(const std::string start,
                             file->Read(0, std::min(kSignatureBytes, file->size())));
  std::optional<absl::StatusOr<TensorFile>> signed_file = ReadBySignature(file, start, hints);
  if (signed_file && signed_file->ok()) return *std::move(signed_file);
  for (const Format& format : kFormats) {
    if (!absl::EndsWithIgnoreCase(path, format.extension)) continue;
    if (signed_file) return signed_file->status();
    if (start.empty()) return Invalid("the file is empty");
    return Invalid("it does not start as a ", format.extension,
                   " file does; it is truncated or of another format");
  }
  // Raw integers can start like a signature by chance.
  absl::StatusOr<TensorFile> raw = ReadRaw(file, hints);
  return raw.ok() || !signed_file ? std::move(raw) : signed_file->status();
}

}  // namespace

absl::StatusOr<TensorFile> OpenTensorFile(const std::string& path, const FileHints& hints) {
  absl::StatusOr<TensorFile> file = Read(path, hints);
  return file.ok() ? std::move(file) : Within(path, file.status());
}

}  // namespace tensorcmp
