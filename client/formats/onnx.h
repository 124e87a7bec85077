// An ONNX model's reader finds the tensors, and this reads each.
#pragma once

#include "client/formats/readers.h"

namespace tensorcmp {

// Takes the offset and size of each of a tensor's `external_data` entries, within the tensor.
using OpenExternalData =
    std::function<absl::StatusOr<Content>(std::span<const std::pair<int, int>>)>;

// The content is one TensorProto. If it cannot be read, the result has its name and a fault.
Tensor ReadOnnxTensor(const Input& input, const OpenExternalData& open);

}  // namespace tensorcmp
