// Defines the table of routes: when an operand may take each, and what it falls back to.
#pragma once

#include "client/lib/tensor.h"
#include "tensorcmp/v1/service.pb.h"

namespace tensorcmp {

// Identifies one operand of a pair. The operand must exist.
struct RouteQuery {
  const Tensor& tensor() const { return *pair.operands()[role]; }

  const TensorPair& pair;
  int role;
  bool wants_file_range;
};

// The lease keeps the memory alive that the handle names.
struct HeldMemory {
  std::string handle;
  Lease lease;
};

struct PreparedOperand {
  v1::Operand& message;  // It starts out marked as streamed.
  std::vector<HeldMemory>& held;
  int64_t& copied_bytes;
};

struct RouteRow {
  v1::Route route;
  bool (*applies)(const RouteQuery& operand);
  // Puts the source into the message. If that fails, a reference falls back to the next route.
  absl::Status (*prepare)(const Tensor& tensor, PreparedOperand out);
  // A reference only names the bytes, and so has a meaning on one machine alone.
  bool is_reference;
  v1::ErrorReason failure;
};

const RouteRow& RowOf(v1::Route route);

// Returns the fastest route after `after` that applies. The last one, a stream, always applies.
v1::Route NextRoute(const RouteQuery& operand, v1::Route after = v1::ROUTE_UNSPECIFIED);
// Returns the fastest route that sends the bytes themselves.
v1::Route FirstByValueRoute(const RouteQuery& operand);

}  // namespace tensorcmp
