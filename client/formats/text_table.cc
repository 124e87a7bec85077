// A text table is read twice: one pass finds its shape and type, and its source parses it again.
#include <algorithm>

#include "absl/numeric/int128.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "base/text.h"
#include "client/formats/empty_cells.h"
#include "client/formats/readers.h"
#include "core/sources/literal.h"

namespace tensorcmp {
namespace {

constexpr std::string_view kCommaRemedy = "if those are decimal commas, give --decimal-comma";

template <class... Parts>
absl::Status AtLine(int64_t line, const Parts&... parts) {
  return Invalid("line ", line, ": ", parts...);
}

// Returns the cell as the number parser needs it. With `decimal_comma`, it changes the cell.
std::string_view NormalizeCell(Cell& cell, bool decimal_comma) {
  if (!cell.text.empty() && absl::ascii_isalpha(cell.text[0])) {
    if (absl::EqualsIgnoreCase(cell.text, "true")) return "1";
    if (absl::EqualsIgnoreCase(cell.text, "false")) return "0";
  }
  if (!decimal_comma) return cell.text;
  // With a decimal comma, a point groups thousands or is a typo. Swapping makes it fail to parse.
  for (char& byte : cell.text) byte = byte == ',' ? '.' : byte == '.' ? ',' : byte;
  return cell.text;
}

bool IsNumber(std::string_view text) { return ParseReal(text).has_value(); }

bool IsFraction(std::string_view text) {
  return text.find_first_of(".eE") != std::string_view::npos && IsNumber(text);
}

// Returns whether a cell could be part of a title. A damaged or missing number cannot.
bool IsWord(Cell cell) {
  constexpr std::array kMissing = {"NA", "N/A", "#N/A", "null", "None", "-", "?", ""};
  const std::string_view text = NormalizeCell(cell, false);
  const auto equals = [&](const char* word) { return absl::EqualsIgnoreCase(text, word); };
  if (IsNumber(text) || std::ranges::any_of(kMissing, equals) || text.starts_with('#'))
    return false;
  const auto* first = std::ranges::find_if(text, absl::ascii_isalnum);
  // A quoted cell may have spaces, as "2 layers" does.
  const size_t space = text.rfind(' ');
  const bool ends_with_word = space < text.size() - 1 && absl::ascii_isalpha(text[space + 1]);
  return first == text.end() || !absl::ascii_isdigit(*first) || ends_with_word;
}

// Describes the title or header lines before the table.
struct Preamble {
  int64_t last_line = 0;
  int64_t cells = 0;  // This and the next two describe the last line.
  bool is_half_numbers = false;
  bool starts_empty = false;
  int64_t first_labelled_line = 0;  // This is the first line like "loss 1.5".
  int64_t first_fraction_line = 0;  // This is the first line like "the final loss is 1.5".
};

// Leading lines are a title or header while they start with a word and are at least half words.
absl::StatusOr<Preamble> FindPreamble(const Content& content) {
  constexpr int64_t kEnoughCells = 1000;
  CellReader reader(content);
  Preamble preamble;
  Cell cell;
  char skipped = 0;
  for (bool has_cell = reader.NextNonEmpty(cell, skipped); has_cell;) {
    Preamble line{.last_line = cell.line,
                  .starts_empty = skipped != 0,
                  .first_fraction_line = preamble.first_fraction_line};
    const bool starts_with_word = IsWord(cell);
    int64_t words = 0;
    do {
      words += IsWord(cell);
      if (++line.cells - 2 * words > kEnoughCells) return preamble;
      if (line.first_fraction_line == 0 && IsFraction(cell.text)) {
        line.first_fraction_line = cell.line;
      }
      has_cell = reader.NextNonEmpty(cell, skipped);
    } while (has_cell && !cell.starts_line);
    line.is_half_numbers = 2 * words == line.cells;
    if (2 * words < line.cells || (line.is_half_numbers && !starts_with_word)) return preamble;
    line.first_labelled_line = preamble.first_labelled_line;
    if (line.first_labelled_line == 0 && line.is_half_numbers)
      line.first_labelled_line = line.last_line;
    preamble = line;
  }
  TENSORCMP_RETURN_IF_ERROR(reader.status());
  return preamble;
}

// Reads the cells that follow the preamble.
class TableCells {
 public:
  TableCells(const Content& content, int64_t skipped_lines, const FileHints& hints)
      : reader_(content, hints.decimal_comma),
        skipped_(skipped_lines),
        decimal_comma_(hints.decimal_comma),
        are_empty_nan_(hints.empty_cells == EmptyCells::kNan) {}

  // `number` is empty for an empty cell, unless the hints make that NaN.
  bool Next() {
    do {
      if (!reader_.Next(cell)) return false;
    } while (cell.line <= skipped_);
    if (are_empty_nan_ && cell.text.empty()) cell.text = "nan", cell.is_empty = false;
    number = NormalizeCell(cell, decimal_comma_);
    return true;
  }
  bool NextNumber() {
    while (Next()) {
      if (!cell.is_empty) return true;
    }
    return false;
  }
  const absl::Status& status() const { return reader_.status(); }

  absl::Status NotANumber() {
    if (cell.text.empty())
      return AtLine(cell.line, "a cell is empty; write nan, or give --empty-cells nan");
    const bool has_comma = !decimal_comma_ && cell.text.find(',') != std::string::npos;
    NormalizeCell(cell, decimal_comma_);  // This swaps commas and points back.
    return AtLine(cell.line, Quoted(cell.text), " is not a number",
                  decimal_comma_ ? " with a decimal comma" : "", has_comma ? "; " : "",
                  has_comma ? kCommaRemedy : "");
  }

  Cell cell;
  std::string_view number;

 private:
  CellReader reader_;
  int64_t skipped_;
  bool decimal_comma_, are_empty_nan_;
};

// Makes the first pass, which checks the table and finds its shape and type.
class TableScan {
 public:
  explicit TableScan(const FileHints& hints) : hints_(hints) {}

  absl::Status Run(TableCells cells) {
    while (cells.Next()) {
      const Cell& cell = cells.cell;
      if (hints_.empty_cells != EmptyCells::kNothing) TENSORCMP_RETURN_IF_ERROR(empties.Add(cell));
      if (cell.is_empty) continue;
      if (cell.line != row_line_) {
        TENSORCMP_RETURN_IF_ERROR(EndRow());
        ++rows, row_line_ = cell.line, row_cells_ = 0;
        if (rows == 1) first_line = cell.line;
      }
      TENSORCMP_RETURN_IF_ERROR(CheckSeparator(cell));
      absl::Status status = AddNumber(cells);
      if (!status.ok() && rows == 1) {
        return Invalid(status.message(), "; --skip-lines passes over a title or header");
      }
      TENSORCMP_RETURN_IF_ERROR(status);
      ++count, ++row_cells_;
    }
    TENSORCMP_RETURN_IF_ERROR(cells.status());
    empties.EndRow();
    return EndRow();
  }

  DType type() const {
    if (hints_.type) return Unpacked(*hints_.type);
    if (!are_whole_) return DType::kF64;
    if (highest_ <= std::numeric_limits<int64_t>::max() &&
        lowest_ >= std::numeric_limits<int64_t>::min()) {
      return DType::kI64;
    }
    return lowest_ >= 0 && highest_ <= std::numeric_limits<uint64_t>::max() ? DType::kU64
                                                                            : DType::kF64;
  }

  Dims shape() const {
    if (hints_.shape) return *hints_.shape;
    return rows == 1 || columns == 1 ? Dims{count} : Dims{rows, columns};
  }

  // Returns whether every line looks like "1,5".
  bool may_have_decimal_commas() const {
    return separator_ == ',' && columns == 2 && are_digits_ && !has_signed_second_ && !hints_.shape;
  }
  // By default, pandas names the columns 0, 1, 2 and so on.
  bool may_start_with_column_numbers() const {
    return rows > 1 && first_row_is_indices_ && !are_whole_ && has_delimiters_;
  }

  int64_t rows = 0, columns = 0, count = 0, first_line = 0;
  EmptyCellTracker empties;
  int64_t minus_zero_line = 0;  // This is the first line that starts with -0.
  int64_t padded_line = 0;      // This is the first line with a second cell such as 05.

 private:
  absl::Status CheckSeparator(const Cell& cell) {
    if (row_cells_ == 0) return absl::OkStatus();
    const char separator = cell.separator == '\t' ? ' ' : cell.separator;
    has_delimiters_ |= cell.separator != ' ';
    if (separator_ == 0) separator_ = separator;
    if (separator_ == separator) return absl::OkStatus();
    if (separator_ != ',' && cell.separator != ',') {
      return AtLine(cell.line, "both semicolons and spaces separate numbers");
    }
    return AtLine(cell.line, "both commas and other separators are between numbers; ",
                  kCommaRemedy);
  }

  absl::Status AddNumber(TableCells& cells) {
    const std::string_view text = cells.number;
    absl::int128 integer = 0;
    const bool is_digits = (are_digits_ || rows == 1) && absl::SimpleAtoi(text, &integer);
    const bool is_whole = is_digits && text != "-0";
    if (!is_whole && !IsNumber(text)) return cells.NotANumber();
    are_digits_ &= is_digits, are_whole_ &= is_whole;
    if (is_digits && !is_whole && row_cells_ == 0 && minus_zero_line == 0) {
      minus_zero_line = cells.cell.line;
    }
    lowest_ = std::min(lowest_, integer), highest_ = std::max(highest_, integer);
    if (rows == 1) first_row_is_indices_ &= is_whole && integer == row_cells_;
    if (row_cells_ == 1 && is_whole) {
      has_signed_second_ |= !absl::ascii_isdigit(text[0]);
      if (padded_line == 0 && text.size() > 1 && text[0] == '0') padded_line = cells.cell.line;
    }
    if (!hints_.type) return absl::OkStatus();
    const absl::Status fits = EncodeText(type(), text).status();
    return fits.ok() ? fits : AtLine(cells.cell.line, fits.message());
  }

  absl::Status EndRow() {
    if (rows == 1) columns = row_cells_;
    if (row_cells_ == columns || hints_.shape) return absl::OkStatus();
    if (empties.is_rectangular() && hints_.empty_cells == EmptyCells::kUnstated) {
      return EmptyCellError(row_cells_ < columns ? row_line_ : first_line);
    }
    const bool may_be_decimal = separator_ == ',' && std::max(columns, row_cells_) == 2;
    return AtLine(row_line_, "the row has ", row_cells_, " numbers, and the first has ", columns,
                  "; ", may_be_decimal ? kCommaRemedy : "give --shape if the lines only wrap");
  }

  const FileHints& hints_;
  int64_t row_line_ = 0, row_cells_ = 0;
  char separator_ = 0;           // A tab counts as a space.
  bool has_delimiters_ = false;  // It is set by any separator but a space, as in a spreadsheet.
  absl::int128 lowest_ = 0, highest_ = 0;
  bool are_digits_ = true;  // Unlike are_whole_, this allows -0, which no integer type holds.
  bool are_whole_ = true, has_signed_second_ = false, first_row_is_indices_ = true;
};

class TableDecoder final : public Decoder {
 public:
  TableDecoder(const Content& content, int64_t skipped_lines, const FileHints& hints, DType type)
      : cells_(content, skipped_lines, hints), type_(type) {}

  absl::Status Next(std::span<std::byte> out) override {
    const int64_t size = SizeBytes(type_);
    for (int64_t at = 0; at < std::ssize(out); at += size) {
      if (!cells_.NextNumber())
        return cells_.status().ok() ? Invalid("it has changed") : cells_.status();
      TENSORCMP_ASSIGN_OR_RETURN(const uint64_t bits, EncodeText(type_, cells_.number));
      std::memcpy(&out[at], &bits, size);
    }
    return absl::OkStatus();
  }

 private:
  TableCells cells_;
  DType type_;
};

// Refuses a table that could be read in two ways, or notes which way was chosen.
absl::Status CheckAmbiguities(const Preamble& preamble, const TableScan& scan,
                              const FileHints& hints, TensorFile& out) {
  const bool has_header = preamble.cells == scan.columns;
  if (scan.may_have_decimal_commas() && !has_header) {
    if (scan.padded_line != 0) {
      return AtLine(scan.padded_line, "a zero leads the digits after the comma; ", kCommaRemedy);
    }
    if (scan.minus_zero_line != 0) {
      return AtLine(scan.minus_zero_line, "-0 comes before the comma; ", kCommaRemedy,
                    ", and otherwise --shape");
    }
    out.notes.push_back(absl::StrCat("read as two columns of whole numbers; ", kCommaRemedy));
  }
  if (hints.skip_lines) return absl::OkStatus();
  if (preamble.starts_empty && preamble.cells + 1 == scan.columns) {
    return AtLine(preamble.last_line, "the first column has no name, so it may be an index and no ",
                  "data; save without it, or give --skip-lines ", preamble.last_line,
                  " to keep it");
  }
  if (has_header && preamble.is_half_numbers) {
    return AtLine(preamble.last_line, "it may be a title or a damaged row; give --skip-lines ",
                  preamble.last_line, " for a title");
  }
  if (!has_header && scan.may_start_with_column_numbers()) {
    return AtLine(scan.first_line, "it may number the columns or be data; give --skip-lines ",
                  scan.first_line, " for a header, or --skip-lines ", scan.first_line - 1);
  }
  if (preamble.first_fraction_line != 0) {
    return AtLine(preamble.first_fraction_line, "it may be a title or hold a result; give ",
                  "--skip-lines ", preamble.last_line, " for a title");
  }
  if (preamble.last_line > 0) {
    out.notes.push_back(absl::StrCat("skipped the title or header before line ", scan.first_line));
  }
  return absl::OkStatus();
}

// Refuses the empty cells that could be NaNs. If the only doubt is whether a separator ends each
// line, the other side's shape can settle it, and so that error is returned in `doubt`.
absl::Status CheckEmptyCells(const Input& input, const Preamble& preamble, const TableScan& scan,
                             absl::Status& doubt, TensorFile& out) {
  const EmptyCellTracker& empties = scan.empties;
  const bool is_txt = absl::EndsWithIgnoreCase(input.path, ".txt");
  if (const int64_t line = empties.spare_tab_line(); line != 0) {
    if (!is_txt || empties.is_rectangular()) return EmptyCellError(line);
    out.notes.push_back(absl::StrCat("took spare tabs, as in line ", line, ", for alignment"));
  }
  if (input.hints.shape) return absl::OkStatus();  // The shape says how many numbers there are.
  if (const int64_t line = empties.empty_row_line(!is_txt); line != 0) {
    if (empties.row_cells() > 1) return EmptyCellError(line);
    return AtLine(line, "a blank line in a single column may stand for NaN; write nan there, or ",
                  "give --empty-cells skip");
  }
  const int64_t line = empties.empty_column_line();
  if (line == 0 || preamble.cells == scan.columns) return absl::OkStatus();
  doubt = EmptyCellError(line);
  const bool has_one = empties.row_cells() == scan.columns + 1;
  return is_txt && has_one && preamble.cells != empties.row_cells() ? absl::OkStatus() : doubt;
}

Dims Squeezed(Dims shape) {
  std::erase(shape, 1);
  return shape;
}

}  // namespace

absl::StatusOr<TensorFile> ReadTextTable(const Input& input) {
  const FileHints& hints = input.hints;
  if (hints.type && IsComplex(*hints.type)) return Invalid("text cannot hold complex numbers");
  TENSORCMP_ASSIGN_OR_RETURN(const Preamble preamble, hints.skip_lines
                                                          ? Preamble{*hints.skip_lines}
                                                          : FindPreamble(input.content));
  TableScan scan(hints);
  TENSORCMP_RETURN_IF_ERROR(scan.Run({input.content, preamble.last_line, hints}));
  if (scan.count == 0 && preamble.first_labelled_line != 0) {
    return AtLine(preamble.first_labelled_line,
                  "it has words beside its numbers; save the numbers without their labels");
  }
  if (scan.count == 0) return absl::NotFoundError("it has no row of numbers");
  TensorFile out{.format = "text",
                 .used_type_hint = hints.type.has_value(),
                 .used_shape_hint = hints.shape.has_value()};
  absl::Status doubt;
  TENSORCMP_RETURN_IF_ERROR(CheckEmptyCells(input, preamble, scan, doubt, out));
  TENSORCMP_RETURN_IF_ERROR(CheckAmbiguities(preamble, scan, hints, out));
  TENSORCMP_ASSIGN_OR_RETURN(const int64_t count, ElementCount(scan.shape()));
  if (count != scan.count) {
    return Invalid("it has ", scan.count, " numbers, but the shape ", DimsText(scan.shape()),
                   " needs ", count);
  }
  const DType type = scan.type();
  const SharedSource bytes = MakeDecodedSource(input.path, SizeBytes(type, count), [=] {
    return std::make_unique<TableDecoder>(input.content, preamble.last_line, input.hints, type);
  });
  Tensor tensor{"", type, scan.shape(), MakeSliceSource(bytes, 0, type)};
  tensor.fault = Within(input.path, doubt);
  out.tensors = {tensor};
  // Text cannot show an axis of size 1.
  out.tensors[0].fit = [tensor, is_stated = hints.shape.has_value()](const Tensor& partner) {
    Tensor fitted = tensor;
    if (!is_stated && partner.fault.ok() && Squeezed(partner.shape) == Squeezed(tensor.shape)) {
      fitted.shape = partner.shape, fitted.fault = absl::OkStatus();
    }
    return fitted;
  };
  return out;
}

}  // namespace tensorcmp
