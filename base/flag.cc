#include "base/flag.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace tensorcmp {

std::string Flag::VariableName(std::string_view prefix) const {
  return absl::StrCat(prefix, absl::AsciiStrToUpper(absl::StrReplaceAll(name, {{"-", "_"}})));
}

absl::Status Flag::StoreVariable(std::string_view prefix) const {
  const std::string variable = VariableName(prefix);
  const char* text = std::getenv(variable.c_str());
  if (text == nullptr) return absl::OkStatus();
  for (const std::string_view value :
       absl::StrSplit(text, absl::MaxSplits(',', kind == kRepeated ? -1 : 0))) {
    TENSORCMP_RETURN_IF_ERROR(Within(variable, store(absl::StripAsciiWhitespace(value))));
  }
  return absl::OkStatus();
}

absl::StatusOr<double> ParseNumber(std::string_view text) {
  if (double value = 0; absl::SimpleAtod(text, &value)) return value;
  return Invalid(Quoted(text), " is not a number such as 0.001 or 1e-3");
}

absl::StatusOr<bool> ParseSwitch(std::string_view text) {
  if (bool value = false; absl::SimpleAtob(text, &value)) return value;
  return Invalid(Quoted(text), " is neither true nor false");
}

absl::StatusOr<int64_t> ParseSize(std::string_view text) {
  const std::string lower = absl::AsciiStrToLower(absl::StripAsciiWhitespace(text));
  std::string_view rest = absl::StripSuffix(lower, "b");
  const bool is_binary = absl::ConsumeSuffix(&rest, "i");
  const size_t power = rest.empty() ? 0 : std::string_view("kmgt").find(rest.back()) + 1;
  if (power > 0) rest.remove_suffix(1);
  double size = 0;
  if (!absl::SimpleAtod(rest, &size) || (is_binary && power == 0)) size = 0;
  size *= std::pow(is_binary ? 1024 : 1000, power);
  if (size >= 1 && size <= 0x1p60) return static_cast<int64_t>(size);
  return Invalid(Quoted(text), " is not a size such as 500MB or 20GiB");
}

absl::StatusOr<std::string> ParseText(std::string_view text) {
  if (text.empty()) return Invalid("it is empty");
  return std::string(text);
}

Flag ChoiceFlag(std::string name, const std::vector<std::string>& choices, std::string help,
                const std::function<void(size_t)>& choose) {
  const auto store = [choices, choose](std::string_view text) {
    const auto found = std::ranges::find(choices, text);
    if (found == choices.end()) {
      return Invalid(Quoted(text), " is not one of ", absl::StrJoin(choices, ", "));
    }
    choose(found - choices.begin());
    return absl::OkStatus();
  };
  return {std::move(name), absl::StrJoin(choices, "|"), std::move(help), store};
}

Flag SwitchFlag(std::string name, std::string help, bool& target) {
  return {std::move(name), "", std::move(help), Assign(target, ParseSwitch), Flag::kSwitch};
}

}  // namespace tensorcmp
