#include "client/lib/names.h"

#include <re2/re2.h>

#include <algorithm>
#include <deque>
#include <numeric>
#include <ranges>
#include <unordered_map>
#include <unordered_set>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "base/text.h"

namespace tensorcmp {
namespace {

size_t EditDistance(std::string_view a, std::string_view b) {
  constexpr size_t kLongest = 200;
  while (!a.empty() && !b.empty() && a.front() == b.front()) a.remove_prefix(1), b.remove_prefix(1);
  while (!a.empty() && !b.empty() && a.back() == b.back()) a.remove_suffix(1), b.remove_suffix(1);
  a = a.substr(0, kLongest), b = b.substr(0, kLongest);
  std::array<size_t, kLongest + 1> row;
  std::iota(row.begin(), row.begin() + std::ssize(b) + 1, 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 0; j < b.size(); ++j) {
      diagonal = std::exchange(
          row[j + 1], std::min({row[j] + 1, row[j + 1] + 1, diagonal + (letter != b[j] ? 1 : 0)}));
    }
  }
  return row[b.size()];
}

bool ReversedLess(std::string_view a, std::string_view b) {
  return std::ranges::lexicographical_compare(a | std::views::reverse, b | std::views::reverse);
}

// Returns what is left of the two names without the longest tail of whole words that they share.
std::pair<std::string_view, std::string_view> PrefixesOf(std::string_view a, std::string_view b) {
  const auto starts_word = [](std::string_view name, size_t tail) {
    return tail == name.size() || absl::StrContains("./", name[name.size() - tail - 1]);
  };
  size_t tail =
      std::ranges::mismatch(a | std::views::reverse, b | std::views::reverse).in1 - a.rbegin();
  while (tail > 0 && !(starts_word(a, tail) && starts_word(b, tail))) --tail;
  return {a.substr(0, a.size() - tail), b.substr(0, b.size() - tail)};
}

}  // namespace

absl::Status CheckRename(const Rename& rename) {
  const RE2 pattern(rename.pattern, RE2::Quiet);
  std::string error = pattern.error();
  if (RE2::PartialMatch(rename.replacement, R"(\$\{?\d)")) error = R"(write a group as \1, not $1)";
  if (error.empty() && pattern.CheckRewriteString(rename.replacement, &error))
    return absl::OkStatus();
  return Invalid("cannot rename ", Quoted(rename.pattern), " to ", Quoted(rename.replacement), ": ",
                 Printable(error));
}

absl::StatusOr<Rename> ParseRename(std::string_view text) {
  const size_t sign = text.rfind('=');
  if (sign == std::string_view::npos || sign == 0) {
    return Invalid(Quoted(text), " is not of the form PATTERN=REPLACEMENT");
  }
  Rename rename{std::string(text.substr(0, sign)), std::string(text.substr(sign + 1))};
  TENSORCMP_RETURN_IF_ERROR(CheckRename(rename));
  return rename;
}

absl::StatusOr<std::vector<std::string>> RenameAll(std::span<const Tensor> tensors,
                                                   const PairingOptions& options,
                                                   std::vector<std::string>& notes) {
  if (options.name_map.empty() && options.renames.empty()) return std::vector<std::string>();
  std::unordered_map<std::string_view, std::string_view> map;
  for (const auto& [from, to] : options.name_map) {
    if (map.emplace(from, to).first->second == to) continue;
    return Invalid("the map gives ", Quoted(from), " two names");
  }
  std::deque<RE2> patterns;
  for (const Rename& rename : options.renames) {
    TENSORCMP_RETURN_IF_ERROR(CheckRename(rename));
    patterns.emplace_back(rename.pattern);
  }
  std::vector<int> uses(patterns.size());
  std::vector<std::string> names;
  std::unordered_map<std::string, std::string_view> origins;
  for (const Tensor& tensor : tensors) {
    const auto entry = map.extract(tensor.name);
    std::string& name = names.emplace_back(entry ? entry.mapped() : tensor.name);
    for (size_t i = 0; !entry && i < patterns.size(); ++i) {
      uses[i] |= RE2::GlobalReplace(&name, patterns[i], options.renames[i].replacement);
    }
    const std::string_view first = origins.emplace(name, tensor.name).first->second;
    if (first == tensor.name) continue;
    return Invalid("both ", Quoted(first), " and ", Quoted(tensor.name), " would be called ",
                   Quoted(name));
  }
  std::vector<std::string> unused;
  for (const auto& [from, to] : options.name_map) {
    if (map.contains(from)) unused.push_back(from);
  }
  if (!unused.empty())
    notes.push_back("the map has names that actual lacks: " + QuotedList(unused));
  for (size_t i = 0; i < uses.size(); ++i) {
    if (uses[i] == 0)
      notes.push_back("none of actual's names matches " + Quoted(patterns[i].pattern()));
  }
  return names;
}

std::string PrefixAdvice(std::span<const std::string> actual,
                         std::span<const std::string> expected) {
  constexpr size_t kTries = 8;
  const std::unordered_set<std::string_view> wanted(expected.begin(), expected.end());
  std::tuple<size_t, std::string_view, std::string_view> best;
  for (size_t i = 0; i < actual.size() && !expected.empty(); i += actual.size() / kTries + 1) {
    const std::string& partner =
        *std::ranges::min_element(expected, {}, [&](const std::string& name) {
          const auto [from, to] = PrefixesOf(actual[i], name);
          return std::pair(from.size(), to.size());
        });
    const auto [from, to] = PrefixesOf(actual[i], partner);
    const size_t count =
        std::ranges::count_if(actual, [&, from = from, to = to](std::string_view name) {
          return absl::ConsumePrefix(&name, from) && !name.empty() &&
                 wanted.contains(absl::StrCat(to, name));
        });
    if (count > std::get<0>(best)) best = {count, from, to};
  }
  const auto [count, from, to] = best;
  // No other characters may go into a command that someone will paste.
  const bool is_plain = RE2::FullMatch(absl::StrCat(from, to), R"([\w./-]*)");
  if (2 * count <= std::min(actual.size(), expected.size()) || !is_plain) return "";
  return absl::StrCat(
      CountText(static_cast<int64_t>(count)),
      " of actual's names differ from expected's only by a prefix; give --rename '^",
      absl::StrReplaceAll(from, {{".", "\\."}}), "=", to, "'");
}

std::vector<std::string> NearestNames(std::span<const std::string> names,
                                      std::span<const std::string> candidates) {
  constexpr ptrdiff_t kComparisons = 100'000;
  const ptrdiff_t reach = std::max<ptrdiff_t>(kComparisons / (std::ssize(names) + 1) / 4, 1);
  std::vector<std::string_view> by_start(candidates.begin(), candidates.end()), by_end = by_start;
  std::ranges::sort(by_start);
  std::ranges::sort(by_end, ReversedLess);
  std::vector<std::string> nearest;
  for (const std::string_view name : names) {
    std::pair<size_t, std::string_view> best{SIZE_MAX, ""};
    const auto try_around = [&](const std::vector<std::string_view>& sorted, auto order) {
      const ptrdiff_t at = std::ranges::lower_bound(sorted, name, order) - sorted.begin();
      for (ptrdiff_t i = std::max<ptrdiff_t>(at - reach, 0);
           i < std::min(at + reach, std::ssize(sorted)); ++i) {
        best = std::min(best, {EditDistance(name, sorted[i]), sorted[i]});
      }
    };
    try_around(by_start, std::less());
    try_around(by_end, ReversedLess);
    nearest.emplace_back(best.second);
  }
  return nearest;
}

}  // namespace tensorcmp
