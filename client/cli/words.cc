#include "client/cli/words.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "base/text.h"

namespace tensorcmp {
namespace {

std::string ShellQuote(const std::string& word) {
  const auto is_plain = [](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains("_-./=:,+@%", c);
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return word;
  if (Printable(word) != word) return absl::StrCat("$'", absl::CEscape(word), "'");
  return absl::StrCat("'", absl::StrReplaceAll(word, {{"'", "'\"'\"'"}}), "'");
}

}  // namespace

absl::StatusOr<std::vector<std::string>> SplitWords(std::string_view text) {
  std::vector<std::string> words;
  bool is_in_word = false;
  char quote = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (quote == 0 && absl::ascii_isspace(c)) {
      is_in_word = false;
      continue;
    }
    if (quote == 0 && (absl::StrContains("|&;<>`$*", c) || (c == '~' && !is_in_word))) {
      return Invalid(Quoted(text), " has ", std::string(1, c),
                     ", but no shell runs it; put that in quotes, or the command in a script");
    }
    if (!std::exchange(is_in_word, true)) words.emplace_back();
    const bool escapes = c == '\\' && i + 1 < text.size() &&
                         (quote == 0 || (quote == '"' && absl::StrContains("\"\\", text[i + 1])));
    if (escapes) {
      words.back() += text[++i];
    } else if (quote == 0 ? c == '\'' || c == '"' : c == quote) {
      quote = quote == 0 ? c : '\0';
    } else {
      words.back() += c;
    }
  }
  if (quote != 0) return Invalid(Quoted(text), " has a quote that is not closed");
  if (words.empty()) return Invalid("the command is empty");
  return words;
}

std::string JoinWords(std::span<const std::string> words) {
  return absl::StrJoin(words, " ",
                       [](std::string* out, const auto& word) { *out += ShellQuote(word); });
}

}  // namespace tensorcmp
