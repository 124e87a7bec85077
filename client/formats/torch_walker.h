// Finds every tensor and every other number in a PyTorch pickle.
#pragma once

#include "client/formats/tensor_file.h"
#include "client/formats/torch_tensor.h"

namespace tensorcmp {

// Adds them to `out`, each named by its dotted path after `prefix`.
absl::Status WalkTorchPickle(const PickleValue& root, const TorchStorages& storages,
                             const std::string& prefix, TensorFile& out);

}  // namespace tensorcmp
