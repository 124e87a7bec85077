#include "client/report/table.h"

#include <algorithm>

#include "absl/strings/ascii.h"

namespace tensorcmp {
namespace {

// A longer cell pushes the rest of its own row aside, and pads no other.
constexpr size_t kWidestColumn = 120;

// Characters, not bytes, and without the escape sequences that colour them.
size_t Width(std::string_view text) {
  size_t width = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '\x1b') {
      i = std::min(text.find('m', i), text.size());
    } else if ((text[i] & 0xC0) != 0x80) {
      ++width;
    }
  }
  return width;
}

}  // namespace

std::vector<std::string> Table::Lines() const {
  std::vector<std::string> lines(rows_.size());
  for (size_t column = 0; column < alignment_.size(); ++column) {
    size_t width = 0;
    bool is_empty = true;
    for (size_t row = 1; row < rows_.size(); ++row) {
      const size_t own = Width(rows_[row][column]);
      is_empty &= own == 0;
      if (own <= kWidestColumn) width = std::max(width, own);
    }
    if (is_empty) continue;
    width = std::max(width, Width(rows_[0][column]));
    for (size_t row = 0; row < rows_.size(); ++row) {
      const std::string& cell = rows_[row][column];
      const std::string padding(width - std::min(width, Width(cell)), ' ');
      lines[row] += (alignment_[column] == 'r' ? padding + cell : cell + padding) + "  ";
    }
  }
  for (std::string& line : lines) absl::StripTrailingAsciiWhitespace(&line);
  return lines;
}

}  // namespace tensorcmp
