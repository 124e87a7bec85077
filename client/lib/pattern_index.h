// Finds which of many shell patterns match a name, without trying them all.
#pragma once

#include <set>
#include <string>
#include <unordered_map>
#include <vector>

namespace tensorcmp {

// A pattern is tried only on the names that hold a piece of its plain text: the one that the
// fewest other patterns have.
class PatternIndex {
 public:
  explicit PatternIndex(std::vector<std::string> patterns);

  // Their positions, in rising order. A match is as for MatchesGlob.
  std::vector<size_t> Matching(const std::string& name) const;

 private:
  std::vector<std::string> patterns_;
  std::unordered_map<std::string, std::vector<size_t>> by_text_;
  std::set<size_t> text_sizes_;
};

}  // namespace tensorcmp
