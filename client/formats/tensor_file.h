// Turns a file into named tensors. Only its header is read until a tensor is compared.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "client/lib/tensor.h"

namespace tensorcmp {

// For files that do not describe themselves.
struct FileHints {
  std::optional<DType> type;
  std::optional<Dims> shape;
};

struct TensorFile {
  std::vector<Tensor> tensors;     // In the file's order, with unique names.
  std::vector<std::string> notes;  // Guesses that the user should know of.
  bool used_type_hint = false;
  bool used_shape_hint = false;
};

// An error starts with the path.
absl::StatusOr<TensorFile> OpenTensorFile(const std::string& path, const FileHints& hints = {});

}  // namespace tensorcmp
