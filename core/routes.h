// A pair's operands by role, and the routes that they take.
#pragma once

#include <string>

#include "kernels/decode.h"
#include "tensorcmp/v1/service.pb.h"

namespace tensorcmp {

inline constexpr ByRole<std::string_view> kRoleNames = {"actual", "expected", "bound"};

inline ByRole<const v1::Operand*> OperandsOf(const v1::Pair& pair) {
  return {&pair.actual(), &pair.expected(), &pair.bound()};
}

void SetRoute(v1::Summary& summary, int role, v1::Route route);

// "device handle", and so on.
std::string RouteName(v1::Route route);

}  // namespace tensorcmp
