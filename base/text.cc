#include "base/text.h"

#include <utf8_validity.h>

#include <cmath>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

namespace tensorcmp {
namespace {

// Returns the first code point of valid UTF-8 if it breaks a line or sets the direction, or else 0.
unsigned LeadingLayoutControl(std::string_view text) {
  if (!text.starts_with('\xE2')) return 0;
  const unsigned code = 0x2000U | (text[1] & 0x3FU) << 6 | (text[2] & 0x3FU);
  return (code >= 0x2028 && code <= 0x202E) || (code >= 0x2066 && code <= 0x2069) ? code : 0;
}

}  // namespace

std::string Printable(std::string_view text) {
  std::string shown;
  size_t valid_end = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    if (i >= valid_end) valid_end = i + utf8_range::SpanStructurallyValid(text.substr(i));
    const auto byte = static_cast<unsigned char>(text[i]);
    if (i >= valid_end || byte < 0x20 || byte == 0x7F) {
      absl::StrAppendFormat(&shown, "\\x%02x", byte);
    } else if (byte == 0xC2 && static_cast<unsigned char>(text[i + 1]) < 0xA0) {  // C1 controls.
      absl::StrAppendFormat(&shown, "\\u%04x", static_cast<unsigned char>(text[++i]));
    } else if (const unsigned control = LeadingLayoutControl(text.substr(i)); control != 0) {
      absl::StrAppendFormat(&shown, "\\u%04x", control);
      i += 2;
    } else {
      shown += text[i];
    }
  }
  return shown;
}

std::string Quoted(std::string_view text) {
  constexpr size_t kLongest = 200;
  return "'" + Printable(text.substr(0, kLongest)) + (text.size() > kLongest ? "...'" : "'");
}

std::string QuotedList(std::span<const std::string> texts, size_t total) {
  constexpr size_t kShown = 10;
  total = std::max(total, texts.size());
  const auto quote = [](std::string* out, const std::string& text) { *out += Quoted(text); };
  std::string list = absl::StrJoin(texts.first(std::min(texts.size(), kShown)), ", ", quote);
  if (total > kShown) absl::StrAppendFormat(&list, " and %d more", total - kShown);
  return list;
}

std::string_view CutUtf8(std::string_view text, size_t max_bytes) {
  return text.substr(0, utf8_range::SpanStructurallyValid(text.substr(0, max_bytes)));
}

bool NaturalLess(const std::string& a, const std::string& b) {
  return strverscmp(a.c_str(), b.c_str()) < 0;
}

std::string NumberText(double value) {
  if (std::isnan(value)) return "nan";  // The sign bit is ignored.
  const double from_one = std::abs(std::abs(value) - 1);
  const bool near_one = from_one > 0 && from_one < 0.01;
  const int digits =
      near_one ? std::min(17, 2 - static_cast<int>(std::floor(std::log10(from_one)))) : 4;
  return absl::StrFormat("%.*g", digits, value);
}

std::string CountText(int64_t count) {
  std::string text = absl::StrCat(count);
  for (ptrdiff_t at = std::ssize(text) - 3; at > 0; at -= 3) text.insert(at, ",");
  return text;
}

}  // namespace tensorcmp
