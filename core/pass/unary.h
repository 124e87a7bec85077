// A whole comparison from one request to one reply.
#pragma once

#include "core/pass/comparison.h"
#include "core/summary/report_builder.h"

namespace tensorcmp {

// What a gRPC client accepts by default.
inline constexpr size_t kMaxReplyBytes = 4 << 20;

// Shortens the lists of mismatches as far as it must to keep the reply within kMaxReplyBytes. Fails
// if the summaries alone outgrow kMaxMessageBytes.
absl::StatusOr<Report> CompareUnary(Backend& backend, const v1::CompareRequest& request,
                                    Comparison::BeforeBatch before_batch = {}, Access access = {});

}  // namespace tensorcmp
