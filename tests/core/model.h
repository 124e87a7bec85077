// The manual's rules and metrics, one element at a time. It shares no arithmetic with the
// engine.
#pragma once

#include <optional>

#include "tests/support/data.h"

namespace tensorcmp {

struct Scales {
  Dims block;  // Along each axis.
  Data scale;
  std::optional<Data> zero_point;
  double global_scale = 1;
};

struct Operands {
  Data actual, expected;
  std::optional<Data> bound;
  std::array<std::optional<Scales>, 2> scales;
  Dims shape;  // If it is not a vector, or has scales.

  v1::Pair Inline() const;
};

struct ModelPair {
  double x, r, d, b, ulp;
  bool same_bits;
  // For a complex pair, x, r and d are moduli.
  std::vector<std::array<double, 3>> parts;
  std::optional<double> step;

  bool finite() const { return std::isfinite(x) && std::isfinite(r); }
};

ModelPair ModelPairAt(const Operands& operands, int64_t index);

double ModelValue(DType type, uint64_t bits);
// With its scale applied.
double ModelActual(const Operands& operands, int64_t index);

// The flat indices that mismatch, under options that have every default filled in.
std::vector<int64_t> ModelMismatches(const v1::Options& options, const Operands& operands);
// Each finite pair's error in ULPs, or in steps. None for a complex pair.
std::vector<double> ModelUlps(const Operands& operands);

// Fails the test wherever the summary differs from the model. It takes the options in force from
// the summary, and from `given` which of them are defaults; request_test.cc checks those.
void ExpectMatchesModel(const v1::Summary& summary, const v1::Options& given,
                        const Operands& operands);

}  // namespace tensorcmp
