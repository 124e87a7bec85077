// Users' text and numbers, as messages show them.
#pragma once

#include <array>
#include <charconv>
#include <span>
#include <string>
#include <string_view>

namespace tensorcmp {

// Valid UTF-8 on one line, with every control character escaped, so that it cannot steer a
// terminal or reorder the text around it.
std::string Printable(std::string_view text);
// The same in quotes, and cut short if it is long.
std::string Quoted(std::string_view text);

// The first few in quotes, and how many more there are: of `total`, if these are not all.
std::string QuotedList(std::span<const std::string> texts, size_t total = 0);

// Puts layer2 before layer10.
bool NaturalLess(const std::string& a, const std::string& b);

// The longest start of valid UTF-8 within `most_bytes`.
std::string_view CutUtf8(std::string_view text, size_t most_bytes);

// Four significant digits, and more near 1, where cosines and ratios would otherwise all read "1".
std::string NumberText(double value);
// "1,048,576"
std::string CountText(int64_t count);

// The shortest text that reads back as `value`.
template <class Number>
std::string Shortest(Number value) {
  std::array<char, 32> text{};
  return {text.data(), std::to_chars(text.begin(), text.end(), value).ptr};
}

}  // namespace tensorcmp
