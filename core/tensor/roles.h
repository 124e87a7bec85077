// Gives access by role to a pair's operands and to the routes that they take.
#pragma once

#include <string>

#include "kernels/element/operands.h"
#include "tensorcmp/v1/service.pb.h"

namespace tensorcmp {

inline constexpr ByRole<std::string_view> kRoleNames = {"actual",
                                                        "expected",
                                                        "bound",
                                                        "baseline",
                                                        "mask",
                                                        "actual_scale",
                                                        "expected_scale",
                                                        "actual_zero_point",
                                                        "expected_zero_point"};

// An operand that the pair lacks is an empty message.
ByRole<const v1::Operand*> OperandsOf(const v1::Pair& pair);
// Returns whether the pair has that operand, or must have it.
bool HasOperand(const v1::Pair& pair, int role);
v1::Operand& MutableOperand(v1::Pair& pair, int role);

ByRole<std::string_view> BytesOf(const v1::Chunk& chunk);
std::string& MutableBytes(v1::Chunk& chunk, int role);

// Summaries have no route for scales and zero points.
void SetRoute(v1::Summary& summary, int role, v1::Route route);

// Returns a name such as "device handle".
std::string RouteName(v1::Route route);

}  // namespace tensorcmp
