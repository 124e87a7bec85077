// The text report and `tensorcmp inspect` line up their tables with this.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"

namespace tensorcmp {

using TableRow = std::vector<std::string>;
using AddTableRow = absl::FunctionRef<void(const TableRow&)>;

// `alignment` has 'l' or 'r' for each column. A column that is empty below its heading is left out.
// No row is kept, so `add_rows` is called twice. The lines have no newline.
void WriteTable(std::string_view alignment, const TableRow& heading,
                absl::FunctionRef<void(AddTableRow)> add_rows,
                absl::FunctionRef<void(std::string_view)> take_line);

}  // namespace tensorcmp
