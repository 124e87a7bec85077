// Turns a file or a folder into named tensors. Their elements are read when they are compared.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "client/lib/tensor.h"

namespace tensorcmp {

// What an empty cell of text stands for.
enum class EmptyCells : uint8_t { kUnstated, kNan, kNothing };

// For files that do not describe themselves.
struct FileHints {
  std::optional<DType> type;
  std::optional<Dims> shape;
  // For text: how many lines come before the table, where the reader is not to decide that.
  std::optional<int64_t> skip_lines;
  bool decimal_comma = false;
  EmptyCells empty_cells = EmptyCells::kUnstated;
};

struct TensorFile {
  // In the file's order, with unique names. One that cannot be read has a fault.
  std::vector<Tensor> tensors;
  std::vector<std::string> notes;  // What was skipped or guessed.
  std::string format;              // Such as "safetensors" or "folder".
  std::vector<std::string> parts;  // The paths of the other files that were read for it.
  bool used_type_hint = false;
  bool used_shape_hint = false;

  bool is_folder() const { return format == "folder"; }
};

// Errors, faults and notes start with the path.
absl::StatusOr<TensorFile> OpenTensorFile(const std::string& path, const FileHints& hints = {});

// Replaces the file all at once, or leaves it as it was. Names must be unique.
absl::Status WriteSafetensors(const std::string& path, std::span<const Tensor> tensors);

// By the path's extension: safetensors, a lone .npy or .bin, or else a folder of NAME.npy or, if
// `is_raw`, of NAME.bin. It makes the folders that are missing.
absl::Status WriteTensors(const std::string& path, std::span<const Tensor> tensors,
                          bool is_raw = false);

// Files are mapped into memory, so one that shrinks while it is compared raises SIGBUS. After this
// call the process reads them instead, which is slower and makes that the pair's error.
void NeverMapFiles();

}  // namespace tensorcmp
