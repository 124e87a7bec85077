// The file formats. tensor_file.cc lists them.
#pragma once

#include "client/formats/tensor_file.h"
#include "core/sources/file.h"

namespace tensorcmp {

using SharedFile = std::shared_ptr<const File>;

// `start` is the file's first bytes: kSignatureBytes of them, unless the file is shorter.
inline constexpr int64_t kSignatureBytes = 16;
bool LooksLikeNpy(std::string_view start);
bool LooksLikeSafetensors(std::string_view start);

absl::StatusOr<TensorFile> ReadNpy(const SharedFile& file, const FileHints& hints);
absl::StatusOr<TensorFile> ReadSafetensors(const SharedFile& file, const FileHints& hints);
// Bare little-endian elements, which the hints must describe.
absl::StatusOr<TensorFile> ReadRaw(const SharedFile& file, const FileHints& hints);

}  // namespace tensorcmp
