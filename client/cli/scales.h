// Gives a file's quantized tensors the scales that the flags name.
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
  // With those of `shared` in place of the ones that are not set.
  ScaleFlags Over(const ScaleFlags& shared) const;
};

struct ScaleUse {
  bool scaled = false, unpacked = false;  // Whether any tensor was.
};

// Tensors that serve as scales leave the file's list.
absl::StatusOr<ScaleUse> ApplyScales(const ScaleFlags& flags, TensorFile& file);

}  // namespace tensorcmp
