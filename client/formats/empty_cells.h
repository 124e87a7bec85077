// pandas and spreadsheets write NaN as an empty cell, while other programs align with tabs or end
// each number with a comma. This finds the empty cells that could be NaNs.
#pragma once

#include <map>

#include "client/formats/cells.h"

namespace tensorcmp {

absl::Status EmptyCellError(int64_t line);

class EmptyCellTracker {
 public:
  // Takes every cell in order. Fails on an empty cell that can only be a missing value.
  absl::Status Add(const Cell& cell);
  void EndRow();

  // Returns whether all rows have the same number of cells, counting the empty ones.
  bool is_rectangular() const { return is_rectangular_; }
  int64_t row_cells() const { return first_row_.cells; }

  // Each of the next three returns the first line that has the pattern, or 0.
  // Spare tabs precede a number, in a table that only tabs separate.
  int64_t spare_tab_line() const { return has_only_tabs() ? spare_tab_line_ : 0; }
  // A full-width row has only empty cells. In a single column, that is a blank line.
  int64_t empty_row_line(bool counts_blank_lines) const;
  // Every row ends with an empty cell.
  int64_t empty_column_line() const;

 private:
  struct Row {
    int64_t line = 0, cells = 0, numbers = 0;
    char last_empty = 0;  // This is the separator of an empty cell since the last number.
    bool ends_empty = false, follows_blank_line = false;
  };

  bool has_only_tabs() const { return !has_spaces_ && !has_commas_; }
  bool separates_cells(char separator) const {
    return separator == '\t' ? has_only_tabs() : !has_spaces_;
  }

  Row row_;
  int64_t rows_ = 0, rows_after_blank_lines_ = 0;
  bool is_rectangular_ = true;
  bool has_spaces_ = false, has_commas_ = false;  // These look only between a row's numbers.
  int64_t spare_tab_line_ = 0, blank_line_ = 0;
  Row first_row_;
  std::map<int64_t, Row> empty_rows_;  // This maps a cell count to the first such row.
};

}  // namespace tensorcmp
