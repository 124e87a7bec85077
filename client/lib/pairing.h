// Decides which tensors of two or three files belong together.
#pragma once

#include <vector>

#include "client/lib/tensor.h"

namespace tensorcmp {

// Pairs tensors by name, in expected's order, followed by those that only actual has. Two lone
// tensors pair up whatever their names, under expected's, and a lone bound serves a lone pair.
// Names must be unique within each list.
std::vector<TensorPair> PairByName(std::span<const Tensor> actual, std::span<const Tensor> expected,
                                   std::span<const Tensor> bounds = {});

}  // namespace tensorcmp
