// Spans of time, as people write them in flags.
#pragma once

#include <chrono>
#include <string>
#include <string_view>

#include "base/status.h"

namespace tensorcmp {

using Duration = std::chrono::milliseconds;

// Takes "500ms", "1m30s" or a number of seconds, from `least` up to 20 days.
absl::StatusOr<Duration> ParseDuration(std::string_view text, Duration least = {});

std::string DurationText(Duration duration);

}  // namespace tensorcmp
