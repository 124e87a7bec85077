#include "client/report/table.h"

#include <algorithm>

#include "absl/strings/ascii.h"

namespace tensorcmp {
namespace {

// A longer cell pushes the rest of its own row aside, and does not widen the column.
constexpr size_t kWidestColumn = 120;

// Counts characters rather than bytes, and skips colour escape sequences.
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

void WriteTable(std::string_view alignment, const TableRow& heading,
                absl::FunctionRef<void(AddTableRow)> add_rows,
                absl::FunctionRef<void(std::string_view)> take_line) {
  std::vector<size_t> widths(alignment.size());  // An empty column has 0.
  add_rows([&](const TableRow& row) {
    for (size_t column = 0; column < widths.size(); ++column) {
      const size_t own = Width(row[column]);
      if (own == 0) continue;
      widths[column] = std::max(
          {widths[column], Width(heading[column]), own <= kWidestColumn ? own : size_t{1}});
    }
  });
  const auto write = [&](const TableRow& row) {
    std::string line;
    for (size_t column = 0; column < widths.size(); ++column) {
      if (widths[column] == 0) continue;
      const std::string& cell = row[column];
      const std::string padding(widths[column] - std::min(widths[column], Width(cell)), ' ');
      line += (alignment[column] == 'r' ? padding + cell : cell + padding) + "  ";
    }
    take_line(absl::StripTrailingAsciiWhitespace(line));
  };
  write(heading);
  add_rows(write);
}

}  // namespace tensorcmp
