// Stores a setting's text, from a flag or an environment variable, for the server and the clients.
#pragma once

#include <string>
#include <string_view>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "core/duration.h"
#include "core/text.h"

namespace tensorcmp {

// The prefix, and then the flag's name in capitals.
inline std::string VariableName(std::string_view prefix, std::string_view flag) {
  return absl::StrCat(prefix, absl::AsciiStrToUpper(absl::StrReplaceAll(flag, {{"-", "_"}})));
}

// An empty value is refused, since "$UNSET" must not turn a protection off.
inline absl::Status SetText(std::string_view text, std::string& target) {
  target = text;
  return text.empty() ? Invalid("it is empty") : absl::OkStatus();
}

inline absl::Status SetSwitch(std::string_view text, bool& target) {
  if (absl::SimpleAtob(text, &target)) return absl::OkStatus();
  return Invalid(Quoted(text), " is neither true nor false");
}

inline absl::Status SetCount(std::string_view text, int& target, int most) {
  if (absl::SimpleAtoi(text, &target) && target >= 1 && target <= most) return absl::OkStatus();
  return Invalid(Quoted(text), " is not a whole number from 1 to ", most);
}

// `target` is a Duration, or an optional one.
absl::Status SetTime(std::string_view text, auto& target, Duration least) {
  TENSORCMP_ASSIGN_OR_RETURN(target, ParseDuration(text, least));
  return absl::OkStatus();
}

}  // namespace tensorcmp
