// The host program may have changed the rounding mode, or may flush subnormal numbers to zero.
#pragma once

#include <cfenv>

namespace tensorcmp {

// Sets IEEE 754's default arithmetic on this thread while it lives. Every entry point of the
// library that reads, computes or prints a number needs one.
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
