#include "client/formats/cells.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "client/formats/limits.h"

namespace tensorcmp {
namespace {

bool EndsLine(int byte) { return byte == '\n' || byte == '\r' || byte < 0; }

// A spreadsheet error such as #N/A or #DIV/0! stands for a value, so it is not a comment.
bool IsComment(std::string_view text) {
  if (text.starts_with('#')) {
    const bool is_capitals = text.size() > 2 && std::ranges::none_of(text, absl::ascii_islower);
    return text != "#N/A" && !(is_capitals && (text.ends_with('!') || text.ends_with('?')));
  }
  return text.starts_with("//") || text.starts_with('%');
}

}  // namespace

CellReader::CellReader(const Content& content, bool decimal_comma)
    : stream_(content), decimal_comma_(decimal_comma) {
  Refill();
  absl::ConsumePrefix(&rest_, "\xEF\xBB\xBF");
}

bool CellReader::Refill() {
  const void* data = nullptr;
  int size = 0;
  if (!status_.ok() || !stream_.Next(&data, &size)) return false;
  rest_ = {static_cast<const char*>(data), static_cast<size_t>(size)};
  if (rest_.find('\0') == std::string_view::npos) return true;
  status_ = Invalid("it has zero bytes, so it is binary or UTF-16; text must be UTF-8");
  rest_ = {};
  return false;
}

bool CellReader::TakeSeparator(char separator) {
  const bool follows_comma = separator_ != 0 && separator_ != '\t';
  if (separator == '\t' && follows_comma) return has_space_ = true, false;
  const bool closes_cell = separator == '\t' ? (at_line_start_ || separator_ != 0) && !has_space_
                                             : at_line_start_ || follows_comma;
  separator_ = separator;
  return closes_cell;
}

bool CellReader::SkipGap(Cell& cell) {
  const auto found = [&](bool is_empty, bool ends_line) {
    cell.line = line_, cell.starts_line = at_line_start_;
    cell.separator = separator_ != 0 ? separator_ : ' ';
    cell.follows_space = has_space_, cell.follows_blank_line = has_blank_line_;
    cell.is_empty = is_empty, cell.ends_line = ends_line;
    return true;
  };
  while (true) {
    const int byte = Peek();
    if (EndsLine(byte) && separator_ != 0 && !has_space_) return found(true, true);
    if (byte == kEnd) return false;
    if (!EndsLine(byte) && !IsSeparator(byte) && byte != ' ') return found(false, false);
    rest_.remove_prefix(1);
    has_space_ |= byte == ' ';
    if (IsSeparator(byte) && TakeSeparator(static_cast<char>(byte))) return found(true, false);
    if (!EndsLine(byte)) continue;
    if (byte == '\r' && Peek() == '\n') rest_.remove_prefix(1);
    ++line_;
    has_blank_line_ |= at_line_start_ && !has_comment_;
    at_line_start_ = true;
    separator_ = 0, has_space_ = has_comment_ = false;
  }
}

void CellReader::ReadQuoted(std::string& text) {
  rest_.remove_prefix(1);
  while (!EndsLine(Peek()) && std::ssize(text) <= kMaxCellBytes) {
    const char byte = rest_[0];
    rest_.remove_prefix(1);
    if (byte == '"' && Peek() != '"') break;
    if (byte == '"') rest_.remove_prefix(1);
    text += byte;
  }
  ReadPlain(text);
}

void CellReader::ReadPlain(std::string& text) {
  constexpr uint64_t kOne = 1;
  const uint64_t ends = kOne << ' ' | kOne << '\t' | kOne << '\n' | kOne << '\r' | kOne << ';' |
                        (decimal_comma_ ? 0 : kOne << ',');
  const auto ends_cell = [ends](char byte) {
    return (ends >> std::min<unsigned>(static_cast<uint8_t>(byte), 63) & 1) != 0;
  };
  while (Peek() != kEnd && std::ssize(text) <= kMaxCellBytes) {
    const auto size = static_cast<size_t>(std::ranges::find_if(rest_, ends_cell) - rest_.begin());
    text.append(rest_.substr(0, size));
    rest_.remove_prefix(size);
    if (!rest_.empty()) return;
  }
}

bool CellReader::Next(Cell& cell) {
  while (SkipGap(cell)) {
    cell.text.clear();
    if (!cell.is_empty) Peek() == '"' ? ReadQuoted(cell.text) : ReadPlain(cell.text);
    if (!cell.is_empty || cell.ends_line) separator_ = 0;
    has_space_ = false;
    if (IsComment(cell.text)) {
      while (!EndsLine(Peek())) rest_.remove_prefix(1);
      has_comment_ = true;
      continue;
    }
    at_line_start_ = has_blank_line_ = false;
    if (std::ssize(cell.text) > kMaxCellBytes) {
      status_ = Within(absl::StrCat("line ", line_),
                       CheckLimit("bytes in a cell", std::ssize(cell.text), kMaxCellBytes));
    }
    return status().ok();
  }
  return false;
}

bool CellReader::NextNonEmpty(Cell& cell, char& skipped) {
  skipped = 0;
  for (bool starts_line = false; Next(cell);) {
    if (cell.starts_line) starts_line = true, skipped = 0;
    if (!cell.is_empty) return cell.starts_line = starts_line, true;
    skipped = cell.separator;
  }
  return false;
}

}  // namespace tensorcmp
