// The table of routes: when an operand may take each, and what it falls back to.
#pragma once

#include "client/lib/tensor.h"
#include "tensorcmp/v1/service.pb.h"

namespace tensorcmp {

// One of a pair's operands, which exists.
struct RouteQuery {
  const Tensor& tensor() const { return *pair.operands()[role]; }

  const TensorPair& pair;
  int role;
  bool wants_file_ranges;
};

// What an operand adds to its pair's call.
struct PreparedOperand {
  v1::Operand& message;  // It starts out marked as streamed.
  std::vector<Lease>& held;
  int64_t& copied_bytes;
};

struct RouteRow {
  v1::Route route;
  bool (*applies)(const RouteQuery& operand);
  // Puts the source into the message. If that fails, a reference falls back to the next route.
  absl::Status (*prepare)(const Tensor& tensor, PreparedOperand out);
  // Whether it only names the bytes, and so means something on one machine alone.
  bool is_reference;
  v1::ErrorReason failure;
};

const RouteRow& RowOf(v1::Route route);

// The fastest route that applies, of those that are slower than `after` if that is given. The last
// route, a stream, always applies.
v1::Route NextRoute(const RouteQuery& operand, v1::Route after = v1::ROUTE_UNSPECIFIED);
// The fastest that sends the bytes themselves.
v1::Route RouteOfBytes(const RouteQuery& operand);

}  // namespace tensorcmp
