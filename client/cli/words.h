// Commands are split and joined with a shell's quoting rules, but with no other shell feature.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/status.h"

namespace tensorcmp {

// Returns at least one word. Refuses what only a shell could do, such as a pipe.
absl::StatusOr<std::vector<std::string>> SplitWords(std::string_view text);

// Returns one printable line, which bash reads as exactly these words.
std::string JoinWords(std::span<const std::string> words);

}  // namespace tensorcmp
