// toml++ has two faults to keep clear of. It walks the tables that a dotted key makes by recursion,
// and searches a list of them for each such key. And its test for white space is undefined for
// letters such as U+00E9, which it applies to all but comments and the insides of string values.
#include "client/formats/toml_text.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "client/formats/limits.h"

namespace tensorcmp {
namespace {

constexpr int64_t kMaxKeyParts = 16, kMaxDottedKeys = 1000, kMaxTomlValues = 1 << 21;

// Appends the string that starts `text`, and returns its length. A backslash that joins lines is
// moved to the string's end if a letter outside ASCII follows, which leaves the value the same.
size_t AppendTomlString(std::string_view text, std::string& out) {
  const char quote = text[0];
  const std::string close(text.starts_with(std::string(3, quote)) ? 3 : 1, quote);
  std::string moved;
  size_t at = close.size(), copied = 0;
  while (at < text.size() && !text.substr(at).starts_with(close) &&
         (close.size() > 1 || text[at] != '\n')) {
    if (text[at++] != '\\' || quote != '"') continue;
    const size_t next = std::min(text.find_first_not_of(" \t\r\n", at), text.size());
    if (close.size() > 1 && next < text.size() && !absl::ascii_isascii(text[next])) {
      out += text.substr(copied, at - 1 - copied);
      moved += next > at ? text.substr(at - 1, next - at + 1) : "\\?";
      copied = at = next;
    } else {
      at = std::min(at + 1, text.size());
    }
  }
  // A long string may end with quotes of its own.
  const size_t end =
      std::min(close.size() > 1 ? text.find_first_not_of(quote, at) : at + 1, text.size());
  absl::StrAppend(&out, text.substr(copied, at - copied), moved, text.substr(at, end - at));
  return end;
}

}  // namespace

absl::StatusOr<std::string> PrepareToml(std::string_view text) {
  enum : uint8_t { kKey, kValue, kSeparator } next = kKey;
  std::string out, open;  // The second holds the brackets of unfinished values.
  int64_t parts = 1, values = 0, dotted_keys = 0;
  const auto here = [&](const absl::Status& status) {
    return Within(absl::StrCat("line ", 1 + std::ranges::count(out, '\n')), status);
  };
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  for (size_t size = 0; !text.empty(); text.remove_prefix(size)) {
    const char byte = text[0];
    const bool is_string = byte == '"' || byte == '\'';
    size = byte == '#' ? std::min(text.find('\n'), text.size()) : 1;
    if (is_string) size = AppendTomlString(text, out);
    if (!is_string) out += text.substr(0, size);
    if (byte != '#' && (!is_string || next != kValue) &&
        !std::ranges::all_of(text.substr(0, size), absl::ascii_isascii)) {
      return here(
          Invalid("only comments and values in straight quotes may go beyond ASCII; look for "
                  "curly quotes, a non-breaking space, an accented key or a missing comma"));
    }
    values += byte == '=' || byte == ',' || byte == '[' ? 1 : 0;
    dotted_keys += parts > 1 && (byte == '=' || byte == ']') ? 1 : 0;
    if (byte == '=' || byte == ',' || byte == '\n') parts = 1;
    if (byte == '.' && ++parts > kMaxKeyParts)
      return here(CheckLimit("parts in a dotted key", parts, kMaxKeyParts));

    if (next == kValue && (byte == '[' || byte == '{')) open += byte;
    if (!open.empty() && (byte == ']' || byte == '}')) {
      open.pop_back(), next = kSeparator;
    } else if (!open.empty() && (byte == ',' || (next == kValue && (byte == '[' || byte == '{')))) {
      next = open.back() == '[' ? kValue : kKey;
    } else if (next == kKey && byte == '=') {
      next = kValue;
    } else if (byte == '\n' && open.empty()) {
      next = kKey;
    } else if (next == kValue && byte != '#' && !absl::ascii_isspace(byte)) {
      next = kSeparator;
    }
  }
  TENSORCMP_RETURN_IF_ERROR(CheckLimit("dotted keys", dotted_keys, kMaxDottedKeys));
  TENSORCMP_RETURN_IF_ERROR(CheckLimit("keys and values", values, kMaxTomlValues));
  return out;
}

}  // namespace tensorcmp
