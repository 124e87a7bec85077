// The passes of one round share one read of the pair. A client that streams sends each round.
#pragma once

#include "kernels/element/operands.h"

namespace tensorcmp {

// A round that has no passes is skipped.
enum Round : uint8_t { kExpectedRound, kPairRound };

constexpr ByRole<bool> RolesOf(Round round) {
  ByRole<bool> roles{};
  roles.fill(round == kPairRound);
  for (const Role role : {kExpected, kMask, kExpectedScale, kExpectedZero}) roles[role] = true;
  return roles;
}

}  // namespace tensorcmp
