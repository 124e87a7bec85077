// What a rule says of one element.
#pragma once

#include "kernels/portable.h"

namespace tensorcmp {

// A quotient that has not been divided yet. Neither part is negative or NaN.
struct Fraction {
  double top = 0;
  double bottom = 1;
};

TENSORCMP_HD double Quotient(Fraction f) {
  return f.top == 0 || f.bottom == kInfinity ? 0 : f.top / f.bottom;
}

struct Judgement {
  bool mismatch = false;
  bool unchecked = false;
  double term = 0;  // What the rule sums: MindSpore's error, or the dot product's e.
};

}  // namespace tensorcmp
