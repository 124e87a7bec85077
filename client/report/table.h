// Lines up text in columns.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tensorcmp {

class Table {
 public:
  // One letter for each column: 'l' or 'r', the side that it is aligned to.
  explicit Table(std::string_view alignment) : alignment_(alignment) {}

  // The first row is the heading. A column that is empty below it is left out.
  void AddRow(std::vector<std::string> cells) { rows_.push_back(std::move(cells)); }
  std::vector<std::string> Lines() const;

 private:
  std::string alignment_;
  std::vector<std::vector<std::string>> rows_;
};

}  // namespace tensorcmp
