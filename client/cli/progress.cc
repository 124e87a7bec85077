#include "client/cli/progress.h"

#include <cstdlib>
#include <iostream>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/str_format.h"

namespace tensorcmp {
namespace {

constexpr int kBarWidth = 30;
constexpr std::string_view kClearLine = "\r\x1b[K";

}  // namespace

bool IsCapableTerminal(int descriptor) {
  const char* terminal = std::getenv("TERM");
  return isatty(descriptor) != 0 && (terminal == nullptr || std::string_view(terminal) != "dumb");
}

void ProgressBar::Show(int64_t done, int64_t total) {
  const Clock::time_point now = Clock::now();
  if (!enabled_ || now < next_draw_ || done == 0) return;
  next_draw_ = now + kRedraw;
  visible_ = true;
  const double share = static_cast<double>(done) / static_cast<double>(total);
  const double seconds = std::chrono::duration<double>(now - start_).count();
  std::cerr << absl::StrFormat("%scomparing [%-*s] %3.0f%%, %.0f s left", kClearLine, kBarWidth,
                               std::string(static_cast<size_t>(share * kBarWidth), '#'),
                               100 * share, seconds / share - seconds);
}

void ProgressBar::Erase() {
  if (std::exchange(visible_, false)) std::cerr << kClearLine;
}

}  // namespace tensorcmp
