// These types hold a rule's result for one element.
#pragma once

#include "kernels/element/portable.h"

namespace tensorcmp {

// A fraction is a quotient that has not been divided yet. Neither part is negative or NaN.
struct Fraction {
  double numerator = 0;
  double denominator = 1;
};

TENSORCMP_HD double Quotient(Fraction f) {
  return f.numerator == 0 || f.denominator == kInfinity ? 0 : f.numerator / f.denominator;
}

struct Judgement {
  bool mismatch = false;
  bool unchecked = false;
  double term = 0;  // The rule sums this: MindSpore's error, or the dot product's e.
};

}  // namespace tensorcmp
