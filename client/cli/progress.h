// A long comparison shows a progress bar.
#pragma once

#include <unistd.h>

#include <chrono>
#include <cstdint>

namespace tensorcmp {

// Returns whether the descriptor is a terminal that understands escape sequences.
bool IsCapableTerminal(int descriptor);

// Draws on standard error, if that is a terminal and the work has gone on for a while.
class ProgressBar {
 public:
  void Show(int64_t done, int64_t total);
  void Erase();

 private:
  using Clock = std::chrono::steady_clock;
  static constexpr std::chrono::milliseconds kFirstDraw{300}, kRedraw{100};

  bool enabled_ = IsCapableTerminal(STDERR_FILENO);
  bool visible_ = false;
  Clock::time_point start_ = Clock::now();
  Clock::time_point next_draw_ = start_ + kFirstDraw;
};

}  // namespace tensorcmp
