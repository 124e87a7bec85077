// Defines the flags of both programs and their value parsers. flag_group.h hands them to CLI11.
#pragma once

#include <functional>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/numbers.h"
#include "base/duration.h"
#include "base/text.h"

namespace tensorcmp {

struct Flag {
  enum Kind : uint8_t { kValue, kRepeated, kSwitch };
  using Store = std::function<absl::Status(std::string_view text)>;

  // Returns the flag's environment variable: the prefix, followed by the name in capitals.
  std::string VariableName(std::string_view prefix) const;
  // Stores that environment variable, if it is set. Commas in it stand for repeating the flag.
  absl::Status StoreVariable(std::string_view prefix) const;

  std::string name;  // It has no leading dashes.
  std::string form;  // The help shows this in place of the value.
  std::string help;
  Store store;  // A switch is given "true" or "false".
  Kind kind = kValue;
};

// The parsers are stricter than CLI11's own, which take "" as 0 and "010" as 8.
absl::StatusOr<double> ParseNumber(std::string_view text);
absl::StatusOr<bool> ParseSwitch(std::string_view text);
// Accepts bytes, or a number with a unit such as 500M, 20Gi, 20GiB or 1.5TB.
absl::StatusOr<int64_t> ParseSize(std::string_view text);
// An empty value is refused, since "$UNSET" must not turn a protection off.
absl::StatusOr<std::string> ParseText(std::string_view text);

template <class Integer, Integer kMin = 0, Integer kMax = std::numeric_limits<Integer>::max()>
absl::StatusOr<Integer> ParseInteger(std::string_view text) {
  if (Integer n = 0; absl::SimpleAtoi(text, &n) && n >= kMin && n <= kMax) return n;
  return Invalid(Quoted(text), " is not a whole number from ", kMin, " to ", kMax);
}

template <int kMinMillis>
absl::StatusOr<Duration> ParseTime(std::string_view text) {
  return ParseDuration(text, Duration(kMinMillis));
}

// Returns a function that parses text into `target`, which must outlive the flag.
template <class Target, class Parse>
Flag::Store Assign(Target& target, Parse parse) {
  return [&target, parse](std::string_view text) -> absl::Status {
    TENSORCMP_ASSIGN_OR_RETURN(target, parse(text));
    return absl::OkStatus();
  };
}

template <class Item, class Parse>
Flag::Store Append(std::vector<Item>& target, Parse parse) {
  return [&target, parse](std::string_view text) {
    return Assign(target.emplace_back(), parse)(text);
  };
}

// Returns a flag whose value must be one of `choices`. `choose` receives the value's index.
Flag ChoiceFlag(std::string name, const std::vector<std::string>& choices, std::string help,
                const std::function<void(size_t)>& choose);
Flag SwitchFlag(std::string name, std::string help, bool& target);

}  // namespace tensorcmp
