// A manifest stands for a reference: it has each tensor's name, type, shape and hash, and says
// which file holds it. Its tensors are read from there only if no server's store has them.
#pragma once

#include "client/formats/tensor_file.h"

namespace tensorcmp {

inline constexpr std::string_view kManifestExtension = ".manifest.json";

// Describes one file or folder of a manifest.
struct ManifestEntry {
  std::string path;  // It is usable as it stands, and is made relative when it is written.
  FileHints hints;
  TensorFile file;  // From ReadManifest, its parts are those of its files that are at hand.
};
using Manifest = std::vector<ManifestEntry>;

bool IsManifest(std::string_view path);

// Opens the files and folders. An error starts with a path.
absl::StatusOr<Manifest> MakeManifest(std::span<const std::string> paths, const FileHints& hints);
// A tensor whose file is missing or has changed fails only when it is read.
absl::StatusOr<Manifest> ReadManifest(const std::string& path);
// Returns the text for a file at `path`. It reads the tensors whose hashes are not yet known.
absl::StatusOr<std::string> ManifestText(const Manifest& manifest, const std::string& path);

// Opens a manifest as one file of tensors.
absl::StatusOr<TensorFile> OpenManifest(const std::string& path);

}  // namespace tensorcmp
