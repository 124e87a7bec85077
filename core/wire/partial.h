// Converts the result of a pair that is not quantized to its message, and back.
#pragma once

#include <optional>

#include "kernels/reduce/partial.h"
#include "tensorcmp/v1/report.pb.h"

namespace tensorcmp {

v1::PartialResult ToWire(const Partial& partial);

// Moves the indices on by `first`. Returns nothing if a list has another length than ours.
std::optional<Partial> FromWire(const v1::PartialResult& message, int64_t first);

}  // namespace tensorcmp
