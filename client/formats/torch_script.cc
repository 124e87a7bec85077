#include <algorithm>
#include <charconv>

#include "absl/strings/ascii.h"
#include "client/formats/torch.h"

namespace tensorcmp {

void AddScriptNumbers(std::string_view code, std::vector<double>& numbers) {
  const auto is_in_name = [](char byte) { return absl::ascii_isalnum(byte) || byte == '_'; };
  for (const char *at = code.data(), *end = at + code.size(); at < end;) {
    const char* digit = at + (*at == '-' && at + 1 < end ? 1 : 0);
    if (absl::ascii_isdigit(*digit)) {
      at = std::from_chars(at, end, numbers.emplace_back()).ptr;
      continue;
    }
    const std::string_view name(at, std::find_if_not(at, end, is_in_name));
    if (name == "True" || name == "False") numbers.push_back(name == "True" ? 1 : 0);
    at += std::max<size_t>(name.size(), 1);
  }
}

}  // namespace tensorcmp
