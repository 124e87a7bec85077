// The file formats. tensor_file.cc lists them.
#pragma once

#include "client/formats/content.h"
#include "client/formats/limits.h"
#include "client/formats/tensor_file.h"
#include "client/formats/zip.h"

namespace tensorcmp {

struct Input {
  std::string path;
  Content content;
  FileHints hints;
};

// `start` is the file's first bytes: kSignatureBytes of them, unless the file is shorter.
inline constexpr int64_t kSignatureBytes = 32;
bool LooksLikeNpy(std::string_view start);
bool LooksLikeSafetensors(std::string_view start);
bool LooksLikeOldTorch(std::string_view start);

// A reader leaves the path out of what it says, and gives a file's only, nameless tensor no name.
absl::StatusOr<TensorFile> ReadNpy(const Input& input);
absl::StatusOr<TensorFile> ReadNpz(const Input& input, Zip& zip);
absl::StatusOr<TensorFile> ReadSafetensors(const Input& input);
absl::StatusOr<TensorFile> ReadShardIndex(const Input& input);
bool HoldsTorch(const Zip& zip);
absl::StatusOr<TensorFile> ReadTorch(Zip& zip);
absl::StatusOr<TensorFile> ReadOldTorch(const Input& input);
absl::StatusOr<TensorFile> ReadOnnx(const Input& input);
// kNotFound means that it is text with no numbers.
absl::StatusOr<TensorFile> ReadTextTable(const Input& input);
// Bare little-endian elements. `otherwise` is why it is read so, and leads any error.
absl::StatusOr<TensorFile> ReadRaw(const Input& input, const absl::Status& otherwise);
absl::StatusOr<TensorFile> ReadFolder(const std::string& path, const FileHints& hints);

// Of NumPy's code for a type, such as "f4".
std::optional<DType> NumpyType(std::string_view code);
// Gives an array as NumPy stores it a source of row-major, little-endian elements.
Tensor NumpyArray(DType type, const Dims& shape, SharedSource stored, bool is_fortran,
                  bool is_big_endian);
// All that comes before the elements. A type that NumPy lacks is written as opaque bytes.
std::string NpyHeader(DType type, const Dims& shape);

// For folders and indexes, which read other files. A name loses the extension of a known format.
std::string_view WithoutExtension(std::string_view name);
bool IsJson(std::string_view path);
// Whether a file's signature or extension says that it holds tensors.
bool IsTensorFile(const std::string& path);
bool IsTextTable(std::string_view path);
// Why a file that is no tensor file cannot be read.
absl::Status UnknownFormat(const Content& content);

inline Tensor Unreadable(std::string name, absl::Status cause) {
  return {.name = std::move(name), .fault = std::move(cause)};
}

// See Extra::kOpaque.
inline Tensor Opaque(std::string name, const Content& bytes, absl::Status cause) {
  return {.name = std::move(name),
          .type = DType::kU8,
          .shape = {bytes.size()},
          .source = bytes.Elements(DType::kU8),
          .fault = std::move(cause),
          .extra = Extra::kOpaque};
}
// The same for a file or an archive's member, which may not even open.
inline Tensor Opaque(std::string name, const absl::StatusOr<Content>& bytes, absl::Status cause) {
  return bytes.ok() ? Opaque(std::move(name), *bytes, std::move(cause))
                    : Unreadable(std::move(name), bytes.status());
}

// Carries over all but the tensors from a file that is part of `whole`.
void Absorb(const TensorFile& part, TensorFile& whole);

}  // namespace tensorcmp
