#include "client/lib/pattern_index.h"

#include <algorithm>

#include "absl/strings/str_split.h"
#include "client/lib/pairing.h"

namespace tensorcmp {
namespace {

// Returns the literal pieces that every match must contain, up to the first bracket or escape.
std::vector<std::string_view> LiteralPieces(std::string_view pattern) {
  return absl::StrSplit(pattern.substr(0, pattern.find_first_of("[\\")), absl::ByAnyChar("*?"));
}

// A name such as out[12] is also a pattern, for out1 and out2. If the first bracket is that simple,
// every match holds one of the texts that this returns.
std::vector<std::string> ExpandFirstBracket(std::string_view pattern) {
  const size_t open = pattern.find_first_of("[\\"), close = pattern.find(']', open);
  if (close == std::string_view::npos || pattern[open] != '[') return {};
  const std::string_view choices = pattern.substr(open + 1, close - open - 1);
  if (choices.empty() || choices.find_first_of("!^-[\\") != std::string_view::npos) return {};
  std::vector<std::string> texts = {std::string(pattern)};
  const std::string before(LiteralPieces(pattern).back());
  for (const char choice : choices) texts.push_back(before + choice);
  return texts;
}

}  // namespace

PatternIndex::PatternIndex(std::vector<std::string> patterns) : patterns_(std::move(patterns)) {
  std::unordered_map<std::string_view, size_t> uses;
  for (const std::string& pattern : patterns_) {
    for (const std::string_view text : LiteralPieces(pattern)) ++uses[text];
  }
  for (size_t i = 0; i < patterns_.size(); ++i) {
    const std::string_view rarest = std::ranges::min(
        LiteralPieces(patterns_[i]), {},
        [&](std::string_view text) { return std::pair(text.empty(), uses[text]); });
    std::vector<std::string> texts = ExpandFirstBracket(patterns_[i]);
    if (texts.empty() || (!rarest.empty() && uses[rarest] == 1)) texts = {std::string(rarest)};
    for (const std::string& text : texts) {
      by_text_[text].push_back(i);
      text_sizes_.insert(text.size());
    }
  }
}

std::vector<size_t> PatternIndex::Matching(const std::string& name) const {
  std::vector<size_t> found;
  std::set<const std::vector<size_t>*> seen;
  for (const size_t size : text_sizes_) {
    for (size_t at = 0; at + size <= name.size(); ++at) {
      const auto entry = by_text_.find(name.substr(at, size));
      if (entry == by_text_.end() || !seen.insert(&entry->second).second) continue;
      std::ranges::copy_if(entry->second, std::back_inserter(found),
                           [&](size_t i) { return MatchesGlob(patterns_[i], name); });
    }
  }
  std::ranges::sort(found);
  found.erase(std::ranges::unique(found).begin(), found.end());
  return found;
}

}  // namespace tensorcmp
