// A whole comparison from one request to one reply.
#pragma once

#include <functional>

#include "core/report_builder.h"
#include "core/sources/operand.h"

namespace tensorcmp {

// What a gRPC client accepts by default.
inline constexpr size_t kMaxReplyBytes = 4 << 20;

// Shortens the lists of mismatches as far as it must to keep the reply within kMaxReplyBytes.
absl::StatusOr<Report> CompareUnary(Backend& backend, const v1::CompareRequest& request,
                                    const std::function<bool()>& is_cancelled, Access access = {});

}  // namespace tensorcmp
