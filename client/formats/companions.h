// What commonly lies beside tensors in a folder, and holds no results.
#pragma once

#include <string>

namespace tensorcmp {

// These take a name without its folder. docs/files.md lists them.
bool IsCompanionFolder(const std::string& name);
bool IsCompanionFile(const std::string& name);
// macOS keeps a file's attributes under its name with a prefix, and so with its extension.
inline bool IsAttributeFile(const std::string& name) { return name.starts_with("._"); }

// Whether it is a regular file that holds one of our own reports.
bool IsSavedReport(const std::string& path);

}  // namespace tensorcmp
