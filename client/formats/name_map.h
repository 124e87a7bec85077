// Reads text files of names. A name map pairs each of actual's tensor names with one of expected's.
#pragma once

#include <string>
#include <vector>

#include "base/status.h"

namespace tensorcmp {

using NameMap = std::vector<std::pair<std::string, std::string>>;

// Each line has two names, in cells like those of a text table. An error starts with the path.
absl::StatusOr<NameMap> ReadNameMap(const std::string& path);

// Reads names that are separated in any of those ways, as merge's list of jobs is.
absl::StatusOr<std::vector<std::string>> ReadNameList(const std::string& path);

}  // namespace tensorcmp
