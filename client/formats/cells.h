// Cuts text into cells, in fixed memory however long its lines are.
#pragma once

#include "client/formats/content.h"

namespace tensorcmp {

struct Cell {
  std::string text;  // Without its quotes.
  int64_t line = 0;
  bool starts_line = false;
  // What lies between it and the cell before: ',' or ';' if one does, or else '\t' or ' '. An empty
  // cell that starts its line has the one that follows it.
  char separator = ' ';
  bool follows_space = false;
  bool follows_blank_line = false;
  // Whether nothing at all stands there, between two separators or one and an end of the line.
  // Tabs that have spaces beside them only align, and make no such cell.
  bool is_empty = false;
  bool ends_line = false;  // Only known for an empty cell.
};

// It passes over a BOM, blank lines and comments.
class CellReader {
 public:
  // With `decimal_comma`, commas are part of their cells.
  explicit CellReader(const Content& content, bool decimal_comma = false);

  // Returns false at the end, and after a fault.
  bool Next(Cell& cell);
  // The same, but it passes over empty cells. `skipped` is the separator of the last of those in
  // the cell's own line, or 0.
  bool NextFilled(Cell& cell, char& skipped);
  const absl::Status& status() const { return status_.ok() ? stream_.status() : status_; }

 private:
  static constexpr int kEnd = -1;

  int Peek() { return !rest_.empty() || Refill() ? static_cast<uint8_t>(rest_[0]) : kEnd; }
  bool Refill();
  // Goes past an empty cell, or to the start of the next cell or comment, if there is one.
  bool SkipGap(Cell& cell);
  // Returns whether it closes an empty cell.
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
  // Since the last cell.
  char separator_ = 0;
  bool has_space_ = false, has_comment_ = false, has_blank_line_ = false;
  absl::Status status_;
};

}  // namespace tensorcmp
