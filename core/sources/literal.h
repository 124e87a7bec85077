// Literal values, as grpcurl sends them.
#pragma once

#include <google/protobuf/struct.pb.h>

#include <optional>
#include <vector>

#include "base/status.h"
#include "kernels/element/dtype.h"

namespace tensorcmp {

// A decimal number, or inf or nan in any letter case. One beyond the range becomes infinity or 0.
std::optional<double> ParseReal(std::string_view text);

// The bits of a decimal number in a type that is not complex.
absl::StatusOr<uint64_t> EncodeText(DType type, std::string_view text);

// A complex element is a number, or a list of its two parts.
absl::StatusOr<std::vector<std::byte>> EncodeLiterals(DType type,
                                                      const google::protobuf::ListValue& values);

}  // namespace tensorcmp
