// docs/rules.md and docs/metrics.md, one element at a time. It shares no arithmetic with the
// engine.
#pragma once

#include <optional>

#include "tests/support/data.h"

namespace tensorcmp {

struct Operands {
  Data actual, expected;
  std::optional<Data> bound;
};

double ModelValue(DType type, uint64_t bits);

// Fails the test wherever the summary differs from the model. It takes the options in force from
// the summary; request_test.cc checks their defaults.
void ExpectMatchesModel(const v1::Summary& summary, const Operands& operands);

}  // namespace tensorcmp
