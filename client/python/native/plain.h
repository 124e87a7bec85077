// Takes the plain pairs that tensorcmp/_plain.py describes.
#pragma once

#include "client/python/native/bindings.h"

namespace tensorcmp::python {

// This is a GpuStream, which writes the pairs. There is none if they are in host memory.
using StreamNumber = std::optional<uintptr_t>;

// The caller keeps the memory alive.
struct PlainPairs {
  explicit PlainPairs(const nb::tuple& columns);

  std::vector<DensePair> pairs;
  StreamNumber stream;
};

// These two need no GIL.
absl::StatusOr<TensorPair> ViewPlainPair(const DensePair& pair, StreamNumber stream,
                                         const Dims& shape, const Lease& owner = {});
bool SurelyPassPlainly(Client& client, std::span<const DensePair> pairs, StreamNumber stream,
                       const v1::Options& options);

}  // namespace tensorcmp::python
