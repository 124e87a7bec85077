// Parses and prints durations in the form that flags use.
#pragma once

#include <chrono>
#include <string>
#include <string_view>

#include "base/status.h"

namespace tensorcmp {

using Duration = std::chrono::milliseconds;

// Accepts "500ms", "1m30s" or a number of seconds, from `minimum` up to 20 days.
absl::StatusOr<Duration> ParseDuration(std::string_view text, Duration minimum = {});

std::string DurationText(Duration duration);

}  // namespace tensorcmp
