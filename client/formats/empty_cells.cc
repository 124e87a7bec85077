#include "client/formats/empty_cells.h"

namespace tensorcmp {

absl::Status EmptyCellError(int64_t line) {
  return Invalid("line ", line,
                 ": a cell is empty; give --empty-cells nan if it stands for NaN, as pandas writes "
                 "that, or --empty-cells skip if the separators are only spare");
}

absl::Status EmptyCellTracker::Add(const Cell& cell) {
  if (cell.starts_line) {
    EndRow();
    row_.line = cell.line, row_.follows_blank_line = cell.follows_blank_line;
  }
  ++row_.cells;
  if (cell.is_empty) {
    row_.last_empty = cell.separator, row_.ends_empty = cell.ends_line;
    return absl::OkStatus();
  }
  const char empty = std::exchange(row_.last_empty, 0);
  if (empty != 0 && empty != '\t') return EmptyCellError(cell.line);
  if (empty != 0 && spare_tab_line_ == 0) spare_tab_line_ = cell.line;
  if (row_.numbers++ > 0) {
    // Beside a tab, spaces may only pad a number.
    has_spaces_ |= cell.follows_space && cell.separator != '\t';
    has_commas_ |= cell.separator == ',' || cell.separator == ';';
  }
  return absl::OkStatus();
}

void EmptyCellTracker::EndRow() {
  const Row row = std::exchange(row_, {});
  if (row.numbers == 0) {
    if (row.ends_empty) empty_rows_.emplace(row.cells, row);
  } else if (rows_++ == 0) {
    first_row_ = row;
  } else {
    is_rectangular_ &= row.cells == first_row_.cells;
    if (row.follows_blank_line && rows_after_blank_lines_++ == 0) blank_line_ = row.line - 1;
  }
}

int64_t EmptyCellTracker::empty_row_line(bool counts_blank_lines) const {
  // A blank line after every row is only a doubled line end.
  if (counts_blank_lines && first_row_.cells == 1 && rows_after_blank_lines_ < rows_ - 1) {
    return blank_line_;
  }
  const auto found = empty_rows_.find(first_row_.cells);
  return found != empty_rows_.end() && separates_cells(found->second.last_empty)
             ? found->second.line
             : 0;
}

int64_t EmptyCellTracker::empty_column_line() const {
  return is_rectangular_ && first_row_.ends_empty && separates_cells(first_row_.last_empty)
             ? first_row_.line
             : 0;
}

}  // namespace tensorcmp
