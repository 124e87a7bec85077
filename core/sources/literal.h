// Encodes literal values, as grpcurl sends them.
#pragma once

#include <google/protobuf/struct.pb.h>

#include <optional>
#include <vector>

#include "base/status.h"
#include "kernels/element/dtype.h"

namespace tensorcmp {

// Parses a decimal number, or inf or nan in any case. One out of range becomes infinity or 0.
std::optional<double> ParseReal(std::string_view text);

// Returns the bits of a decimal number in `type`, which must not be complex.
absl::StatusOr<uint64_t> EncodeText(DType type, std::string_view text);

// A complex element is a number, or a list of its two parts.
absl::StatusOr<std::vector<std::byte>> EncodeLiterals(DType type,
                                                      const google::protobuf::ListValue& values);

}  // namespace tensorcmp
