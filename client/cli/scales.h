// Flags give the scales of a file's quantized tensors.
#pragma once

#include "client/formats/tensor_file.h"

namespace tensorcmp {

struct ScaleFlags {
  // Each is a number, a path, or a pattern for a name in the tensor's own file.
  std::optional<std::string> scale, zero_point, global_scale;
  std::optional<int> axis;
  std::optional<Dims> block;
  std::optional<DType> scale_type;
  std::optional<Dims> scale_shape;
  std::optional<DType> unpack;

  bool operator==(const ScaleFlags&) const = default;
  // Returns these flags, with each unset one taken from `shared`.
  ScaleFlags WithDefaults(const ScaleFlags& shared) const;
};

struct ScaleUse {
  bool scaled = false, unpacked = false;  // Each says whether that happened to any tensor.
};

// Removes the tensors that serve as scales from the file's list, and adds the files that it
// reads to its parts.
absl::StatusOr<ScaleUse> ApplyScales(const ScaleFlags& flags, TensorFile& file);

}  // namespace tensorcmp
