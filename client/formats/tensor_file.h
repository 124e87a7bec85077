// A file or folder opens as named tensors, whose elements are read only when they are compared.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "client/lib/tensor.h"

namespace tensorcmp {

// Says what an empty cell in a text table stands for.
enum class EmptyCells : uint8_t { kUnstated, kNan, kNothing };

// Hints describe files that do not describe themselves.
struct FileHints {
  std::optional<DType> type;
  std::optional<Dims> shape;
  // This many lines precede a text table. If it is unset, the reader decides.
  std::optional<int64_t> skip_lines;
  bool decimal_comma = false;
  EmptyCells empty_cells = EmptyCells::kUnstated;
};

struct TensorFile {
  // They are in the file's order and have unique names. One that cannot be read has a fault.
  std::vector<Tensor> tensors;
  std::vector<std::string> notes;  // These say what was skipped or guessed.
  std::string format;              // Examples are "safetensors" and "folder".
  std::vector<std::string> parts;  // These are the paths of the other files that were read for it.
  bool used_type_hint = false;
  bool used_shape_hint = false;

  bool is_folder() const { return format.ends_with("folder"); }
};

// Errors, faults and notes start with the path.
absl::StatusOr<TensorFile> OpenTensorFile(const std::string& path, const FileHints& hints = {});

// Replaces the file atomically, or leaves it as it was. Names must be unique.
absl::Status WriteSafetensors(const std::string& path, std::span<const Tensor> tensors);

// Writes safetensors or a lone .npy or .bin, as the path's extension says. Any other path gets a
// folder of NAME.npy, or of NAME.bin if `is_raw`. Missing folders are created.
absl::Status WriteTensors(const std::string& path, std::span<const Tensor> tensors,
                          bool is_raw = false);

// Files are mapped into memory, so one that shrinks while it is compared raises SIGBUS. After this
// call the process reads them instead, which is slower and makes that the pair's error.
void NeverMapFiles();

}  // namespace tensorcmp
