// Finds which of many shell patterns match a name, without trying them all.
#pragma once

#include <set>
#include <string>
#include <unordered_map>
#include <vector>

namespace tensorcmp {

// A pattern is tried only on the names that contain its rarest piece of literal text.
class PatternIndex {
 public:
  explicit PatternIndex(std::vector<std::string> patterns);

  // Returns the indices of the patterns that match as in MatchesGlob, in ascending order.
  std::vector<size_t> Matching(const std::string& name) const;

 private:
  std::vector<std::string> patterns_;
  std::unordered_map<std::string, std::vector<size_t>> by_text_;
  std::set<size_t> text_sizes_;
};

}  // namespace tensorcmp
