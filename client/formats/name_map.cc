#include "client/formats/name_map.h"

#include "client/formats/cells.h"
#include "client/formats/limits.h"

namespace tensorcmp {
namespace {

absl::StatusOr<NameMap> Read(const std::string& path) {
  TENSORCMP_ASSIGN_OR_RETURN(const Content content, Content::OfFile(path));
  CellReader reader(content);
  NameMap map;
  Cell cell;
  char skipped = 0;
  for (bool has_cell = reader.NextNonEmpty(cell, skipped); has_cell;) {
    const int64_t line = cell.line;
    std::vector<std::string> names;
    do {
      if (skipped != 0 && skipped != '\t') names.emplace_back();
      const bool is_arrow = names.size() == 1 && (cell.text == "->" || cell.text == "=");
      if (!is_arrow) names.push_back(cell.text);
      has_cell = reader.NextNonEmpty(cell, skipped);
    } while (has_cell && !cell.starts_line && names.size() <= 2);
    TENSORCMP_RETURN_IF_ERROR(reader.status());
    if (names.size() != 2 || names[0].empty() || names[1].empty()) {
      return Invalid("line ", line, " must have two names: actual's, then expected's. Put a name ",
                     "with spaces or commas in double quotes, and # before a title");
    }
    map.emplace_back(names[0], names[1]);
    TENSORCMP_RETURN_IF_ERROR(CheckLimit("names", std::ssize(map), kMaxTensors));
  }
  TENSORCMP_RETURN_IF_ERROR(reader.status());
  if (map.empty()) return Invalid("it has no names");
  return map;
}

}  // namespace

absl::StatusOr<NameMap> ReadNameMap(const std::string& path) {
  absl::StatusOr<NameMap> map = Read(path);
  return map.ok() ? std::move(map) : Within(path, map.status());
}

absl::StatusOr<std::vector<std::string>> ReadNameList(const std::string& path) {
  const absl::StatusOr<Content> content = Content::OfFile(path);
  if (!content.ok()) return Within(path, content.status());
  CellReader reader(*content);
  std::vector<std::string> names;
  Cell cell;
  for (char skipped = 0; reader.NextNonEmpty(cell, skipped);) {
    names.push_back(cell.text);
    TENSORCMP_RETURN_IF_ERROR(Within(path, CheckLimit("names", std::ssize(names), kMaxTensors)));
  }
  TENSORCMP_RETURN_IF_ERROR(Within(path, reader.status()));
  if (names.empty()) return Invalid(path, ": it has no names");
  return names;
}

}  // namespace tensorcmp
