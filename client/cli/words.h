// Between a command as one text and its arguments, with a shell's quotes and none of its powers.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/status.h"

namespace tensorcmp {

// There is at least one word. It refuses what only a shell could do, such as a pipe.
absl::StatusOr<std::vector<std::string>> SplitWords(std::string_view text);

// One printable line, which bash reads as exactly these words.
std::string JoinWords(std::span<const std::string> words);

}  // namespace tensorcmp
