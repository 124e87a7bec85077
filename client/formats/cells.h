// This reader splits text into cells, in fixed memory however long the lines are.
#pragma once

#include "client/formats/content.h"

namespace tensorcmp {

struct Cell {
  std::string text;  // The quotes have been removed.
  int64_t line = 0;
  bool starts_line = false;
  // This precedes the cell: ',' or ';' if there is one, or else '\t' or ' '. An empty cell that
  // starts its line has the separator that follows it.
  char separator = ' ';
  bool follows_space = false;
  bool follows_blank_line = false;
  // A cell is empty if nothing lies between two separators, or between one and either end of the
  // line. Tabs with spaces beside them only align, and make no empty cell.
  bool is_empty = false;
  bool ends_line = false;  // This is known only for an empty cell.
};

// Skips a BOM, blank lines and comments.
class CellReader {
 public:
  // With `decimal_comma`, commas are part of their cells.
  explicit CellReader(const Content& content, bool decimal_comma = false);

  // Returns false at the end, and after an error.
  bool Next(Cell& cell);
  // Skips empty cells. `skipped` gets the separator of the last one in the cell's line, or 0.
  bool NextNonEmpty(Cell& cell, char& skipped);
  const absl::Status& status() const { return status_.ok() ? stream_.status() : status_; }

 private:
  static constexpr int kEnd = -1;

  int Peek() { return !rest_.empty() || Refill() ? static_cast<uint8_t>(rest_[0]) : kEnd; }
  bool Refill();
  // Advances past an empty cell, or to the next cell or comment. Returns false at the end.
  bool SkipGap(Cell& cell);
  // Returns whether the separator closes an empty cell.
  bool TakeSeparator(char separator);
  void ReadQuoted(std::string& text);
  void ReadPlain(std::string& text);
  bool IsSeparator(int byte) const {
    return byte == '\t' || byte == ';' || (byte == ',' && !decimal_comma_);
  }

  ContentStream stream_;
  const bool decimal_comma_;
  std::string_view rest_;
  int64_t line_ = 1;
  bool at_line_start_ = true;
  // The next four record what has been seen since the last cell.
  char separator_ = 0;
  bool has_space_ = false, has_comment_ = false, has_blank_line_ = false;
  absl::Status status_;
};

}  // namespace tensorcmp
