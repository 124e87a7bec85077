// These are the readers of the file formats, and the table that chooses among them.
#pragma once

#include <array>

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
bool LooksLikeCheckpoint(std::string_view start);
bool LooksLikePolygraphy(std::string_view start);
inline bool LooksLikeHdf5(std::string_view start) { return start.starts_with("\x89HDF\r\n\x1a\n"); }
inline bool LooksLikeGguf(std::string_view start) { return start.starts_with("GGUF"); }

// A reader leaves the path out of its messages, and does not name a file's only, nameless tensor.
absl::StatusOr<TensorFile> ReadNpy(const Input& input);
absl::StatusOr<TensorFile> ReadNpz(const Input& input, Zip& zip);
absl::StatusOr<TensorFile> ReadSafetensors(const Input& input);
absl::StatusOr<TensorFile> ReadShardIndex(const Input& input);
bool IsTorchArchive(const Zip& zip);
absl::StatusOr<TensorFile> ReadTorch(Zip& zip);
absl::StatusOr<TensorFile> ReadOldTorch(const Input& input);
// A checkpoint's .metadata stands for its folder.
inline constexpr std::string_view kCheckpointFormat = "PyTorch distributed checkpoint";
absl::StatusOr<TensorFile> ReadCheckpoint(const Input& input);
absl::StatusOr<TensorFile> ReadOnnx(const Input& input);
absl::StatusOr<TensorFile> ReadOnnxModel(const Input& input);
absl::StatusOr<TensorFile> ReadGguf(const Input& input);
absl::StatusOr<TensorFile> ReadHdf5(const Input& input);
absl::StatusOr<TensorFile> ReadPolygraphy(const Input& input);
// Returns kNotFound for text with no numbers.
absl::StatusOr<TensorFile> ReadTextTable(const Input& input);
// Reads bare little-endian elements. If `format_error` is set, it replaces any other error.
absl::StatusOr<TensorFile> ReadRaw(const Input& input, const absl::Status& format_error);
absl::StatusOr<TensorFile> ReadFolder(const std::string& path, const FileHints& hints);

inline bool LooksLikeZip(std::string_view start) {
  return start.starts_with("PK\x03\x04") || start.starts_with("PK\x05\x06");
}

inline absl::StatusOr<TensorFile> ReadZip(const Input& input) {
  TENSORCMP_ASSIGN_OR_RETURN(const auto zip, Zip::Open(input.path, input.content));
  return IsTorchArchive(*zip) ? ReadTorch(*zip) : ReadNpz(input, *zip);
}

struct Format {
  std::array<std::string_view, 4> extensions;
  bool (*has_signature)(std::string_view start);     // If null, only the extension decides.
  absl::StatusOr<TensorFile> (*read)(const Input&);  // If null, the file is raw bytes.
  bool has_parts = false;                            // If set, a file may lead to others beside it.
};

inline constexpr std::array kFormats = {
    Format{{".npy"}, LooksLikeNpy, ReadNpy},
    Format{{".safetensors"}, LooksLikeSafetensors, ReadSafetensors},
    Format{{".npz", ".pt", ".pth", ".ckpt"}, LooksLikeZip, ReadZip},
    Format{{}, LooksLikeOldTorch, ReadOldTorch},
    Format{{".safetensors.index.json", ".bin.index.json", ".index.json"},
           nullptr,
           ReadShardIndex,
           true},
    Format{{}, LooksLikeCheckpoint, ReadCheckpoint, true},
    Format{{".gguf"}, LooksLikeGguf, ReadGguf, true},
    Format{{}, LooksLikePolygraphy, ReadPolygraphy},
    Format{{}, LooksLikeHdf5, ReadHdf5},
    Format{{".h5", ".hdf5"}, nullptr, ReadHdf5},  // A user block may precede the signature.
    Format{{".pb"}, nullptr, ReadOnnx},
    Format{{".onnx"}, nullptr, ReadOnnxModel, true},
    Format{{".txt", ".csv", ".tsv"}, nullptr, ReadTextTable},
    Format{{".bin", ".raw", ".dat"}, nullptr, nullptr},
};

// Returns the type that a NumPy code such as "f4" stands for.
std::optional<DType> NumpyType(std::string_view code);
// ml_dtypes saves its other types as 1 or 2 opaque bytes, which the file calls `label`.
absl::StatusOr<DType> OpaqueType(std::string_view label, int size, const FileHints& hints,
                                 TensorFile& out);
// Presents an array that NumPy stored as row-major, little-endian elements.
Tensor NumpyArray(DType type, const Dims& shape, SharedSource stored, bool is_fortran,
                  bool is_big_endian);
// Returns all that precedes the elements. A type that NumPy lacks is declared as opaque bytes.
std::string NpyHeader(DType type, const Dims& shape);

// Removes the extension if it is that of a known format.
std::string_view WithoutExtension(std::string_view name);
bool IsJson(std::string_view path);
// Returns whether a file's signature or extension says that it holds tensors.
bool IsTensorFile(const std::string& path);
bool MayHaveParts(const std::string& path);
bool IsTextTable(std::string_view path);
// Returns the error for a file for which IsTensorFile is false.
absl::Status UnknownFormatError(const Content& content);

inline Tensor Unreadable(std::string name, absl::Status cause) {
  return {.name = std::move(name), .fault = std::move(cause)};
}

// Returns an Extra::kOpaque tensor, or an unreadable one if the bytes could not be opened.
inline Tensor Opaque(std::string name, const absl::StatusOr<Content>& bytes, absl::Status cause) {
  if (!bytes.ok()) return Unreadable(std::move(name), bytes.status());
  return {.name = std::move(name),
          .type = DType::kU8,
          .shape = {bytes->size()},
          .source = bytes->Elements(DType::kU8),
          .fault = std::move(cause),
          .extra = Extra::kOpaque};
}

// Adds the notes, paths and hint usage of `part` to the folder or index that contains it.
void MergeFileInfo(const TensorFile& part, TensorFile& whole);

// Waits until the tensor's elements are ready, and appends them to `out`.
absl::Status AppendTensor(OutputFile& out, const Tensor& tensor);
// Appends a whole file. `metadata` is what SafetensorsMetadata gives: a JSON object, or "".
absl::Status AppendSafetensors(OutputFile& out, std::span<const Tensor> tensors,
                               std::string_view metadata);
absl::StatusOr<std::string> SafetensorsMetadata(const std::string& path);
// A slash in a name makes a subfolder, just as a subfolder gives a slash when it is read.
absl::Status CheckStaysInFolder(const std::string& name);
absl::Status MakeFolderOf(const std::filesystem::path& path);

}  // namespace tensorcmp
