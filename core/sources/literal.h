// Literal values, as grpcurl sends them.
#pragma once

#include <google/protobuf/struct.pb.h>

#include <vector>

#include "kernels/dtype.h"
#include "kernels/status.h"

namespace tensorcmp {

// The bits of the nearest value of a float type, ties to even. A value that is too large becomes
// infinity, or NaN in a type that has none.
uint64_t RoundToFloat(DType type, double value);

absl::StatusOr<std::vector<std::byte>> EncodeLiterals(DType type,
                                                      const google::protobuf::ListValue& values);

}  // namespace tensorcmp
