// Formats users' text and numbers for messages.
#pragma once

#include <array>
#include <charconv>
#include <span>
#include <string>
#include <string_view>

namespace tensorcmp {

// Escapes invalid UTF-8 and all controls, which could steer a terminal, or break or reorder a line.
std::string Printable(std::string_view text);
// Returns the printable text in quotes, truncated if it is long.
std::string Quoted(std::string_view text);

// Quotes the first few texts and counts the rest. Pass `total` if `texts` is only part of a list.
std::string QuotedList(std::span<const std::string> texts, size_t total = 0);

// Puts layer2 before layer10.
bool NaturalLess(const std::string& a, const std::string& b);

// Returns the longest prefix that is valid UTF-8 and has at most `max_bytes` bytes.
std::string_view CutUtf8(std::string_view text, size_t max_bytes);

// Prints four significant digits, and more near 1, where cosines and ratios would all read "1".
std::string NumberText(double value);
// Groups the digits, as in "1,048,576".
std::string CountText(int64_t count);

// Returns the shortest text that reads back as `value`.
template <class Number>
std::string Shortest(Number value) {
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.begin(), text.end(), value).ptr};
}

}  // namespace tensorcmp
