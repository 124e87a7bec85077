// Cuts text into cells, in fixed memory however long its lines are.
#pragma once

#include "client/formats/content.h"

namespace tensorcmp {

struct Cell {
  std::string text;  // Without its quotes.
  int64_t line = 0;
  bool starts_line = false;
  // What lies between it and the cell before: ',' or ';' if one does, or else '\t' or ' '.
  char separator = ' ';
  bool follows_empty = false;      // Whether an empty cell lies there too.
  bool follows_spare_tab = false;  // The same if tabs separate cells, but they may only align them.
};

// It passes over a BOM, blank lines, comments, and separators at the end of a line.
class CellReader {
 public:
  // With `decimal_comma`, commas are part of their cells.
  explicit CellReader(const Content& content, bool decimal_comma = false);

  // Returns false at the end, and after a fault.
  bool Next(Cell& cell);
  const absl::Status& status() const { return status_.ok() ? stream_.status() : status_; }

 private:
  static constexpr int kEnd = -1;

  int Peek() { return !rest_.empty() || Refill() ? static_cast<uint8_t>(rest_[0]) : kEnd; }
  bool Refill();
  // Goes to the start of the next cell or comment, if there is one.
  bool SkipGap(Cell& cell);
  void ReadQuoted(std::string& text);
  void ReadPlain(std::string& text);
  bool IsSeparator(int byte) const { return byte == ';' || (byte == ',' && !decimal_comma_); }

  ContentStream stream_;
  const bool decimal_comma_;
  std::string_view rest_;
  int64_t line_ = 1;
  bool at_line_start_ = true;
  absl::Status status_;
};

}  // namespace tensorcmp
