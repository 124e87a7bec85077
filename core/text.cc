#include "core/text.h"

#include <utf8_validity.h>

#include "absl/strings/str_format.h"

namespace tensorcmp {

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

}  // namespace tensorcmp
