// A batch holds spans that are to be reduced together, and the memory that they point into.
#pragma once

#include <vector>

#include "base/bytes.h"
#include "core/pass/fills.h"
#include "tensorcmp/v1/report.pb.h"

namespace tensorcmp {

using BytesByRoute = std::array<int64_t, v1::Route_ARRAYSIZE>;

// A batch is run once it holds this much, which bounds both memory and the wait for a cancel.
inline constexpr int64_t kBatchBytes = 16 << 20;
// Bytes that are read in place take no memory and little time, so this many count as one.
inline constexpr int64_t kGpuDiscount = 128, kHostDiscount = 16;

struct Batch {
  absl::Status Run(Backend& backend) const {
    TENSORCMP_RETURN_IF_ERROR(backend.Run(spans));
    std::vector<Span> again;
    for (FillTallies* tallies : may_rerun) tallies->QueueAgain(again);
    return again.empty() ? absl::OkStatus() : backend.Run(again);
  }

  std::vector<Span> spans;
  std::vector<Lease> leases;
  std::vector<FillTallies*> may_rerun;
  int64_t elements = 0;
  int64_t bytes = 0;  // This counts the operands after their discount, and the results.
  BytesByRoute bytes_by_route{};
};

}  // namespace tensorcmp
