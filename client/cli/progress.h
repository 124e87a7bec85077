// The progress bar.
#pragma once

#include <chrono>
#include <cstdint>

namespace tensorcmp {

// Whether the descriptor is a terminal that understands escape sequences.
bool IsCapableTerminal(int descriptor);

// Draws on standard error, if that is a terminal and the work has gone on for a while.
class ProgressBar {
 public:
  ProgressBar();

  void Show(int64_t done, int64_t total);
  void Erase();

 private:
  using Clock = std::chrono::steady_clock;

  bool enabled_;
  bool visible_ = false;
  Clock::time_point start_ = Clock::now();
  Clock::time_point next_draw_;
};

}  // namespace tensorcmp
