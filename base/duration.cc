#include "base/duration.h"

#include "absl/strings/ascii.h"
#include "absl/time/time.h"
#include "base/text.h"

namespace tensorcmp {

absl::StatusOr<Duration> ParseDuration(std::string_view text, Duration minimum) {
  // gRPC counts milliseconds in an int.
  constexpr Duration kLongest = std::chrono::days(20);
  std::string written(absl::StripAsciiWhitespace(text));
  if (!written.empty() && written.find_first_not_of("0123456789.") == std::string::npos) {
    written += 's';
  }
  absl::Duration parsed;
  if (!absl::ParseDuration(written, &parsed)) {
    return Invalid(Quoted(text), " is not a time such as 500ms, 30s or 2m");
  }
  if (parsed < absl::FromChrono(minimum) || parsed > absl::FromChrono(kLongest)) {
    return Invalid(Quoted(text), " is not between ", DurationText(minimum), " and ",
                   DurationText(kLongest));
  }
  return absl::ToChronoMilliseconds(parsed);
}

std::string DurationText(Duration duration) {
  return absl::FormatDuration(absl::FromChrono(duration));
}

}  // namespace tensorcmp
