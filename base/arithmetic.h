// The program that embeds us may have told its threads to flush subnormal numbers to zero, or to
// round in another direction.
#pragma once

#include <cfenv>

namespace tensorcmp {

// Gives this thread IEEE 754's default arithmetic while it lives. Every way into the library that
// reads, computes or prints a number needs one.
class DefaultArithmetic {
 public:
  DefaultArithmetic() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  DefaultArithmetic(const DefaultArithmetic&) = delete;
  DefaultArithmetic& operator=(const DefaultArithmetic&) = delete;
  ~DefaultArithmetic() { std::fesetenv(&saved_); }

 private:
  std::fenv_t saved_{};
};

}  // namespace tensorcmp
