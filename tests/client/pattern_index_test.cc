#include "client/lib/pattern_index.h"

#include <gmock/gmock.h>

#include <random>

#include "client/lib/pairing.h"

namespace tensorcmp {
namespace {

TEST(PatternIndex, FindsWhatTryingEachPatternWould) {
  std::mt19937 random(1);
  const auto text = [&](std::string_view letters) {
    std::string result(random() % 6, ' ');
    for (char& letter : result) letter = letters[random() % letters.size()];
    return result;
  };
  std::vector<std::string> patterns(400);
  std::ranges::generate(patterns, [&] { return text("aabb.*?[]!\\"); });
  const PatternIndex index(patterns);
  size_t matches = 0;
  for (size_t trial = 0; trial < 1000; ++trial) {
    const std::string name = trial < patterns.size() ? patterns[trial] : text("ab.");
    std::vector<size_t> wanted;
    for (size_t i = 0; i < patterns.size(); ++i) {
      if (MatchesGlob(patterns[i], name)) wanted.push_back(i);
    }
    ASSERT_EQ(index.Matching(name), wanted) << name;
    matches += wanted.size();
  }
  EXPECT_GT(matches, 5000);
}

}  // namespace
}  // namespace tensorcmp
