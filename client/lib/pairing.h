// Decides which tensors of two or three files belong together.
#pragma once

#include <vector>

#include "client/lib/tensor.h"

namespace tensorcmp {

// Pairs tensors by name, in expected's order, followed by those that only actual has. Where each
// list has a single tensor, names are ignored and the pair takes expected's.
// Names must be unique within each list.
std::vector<TensorPair> PairByName(std::span<const Tensor> actual, std::span<const Tensor> expected,
                                   std::span<const Tensor> bounds = {});

}  // namespace tensorcmp
