// Companions are files and folders that commonly lie beside tensors and hold no results.
#pragma once

#include <string>

namespace tensorcmp {

// These take a name without its folder.
bool IsCompanionFolder(const std::string& name);
bool IsCompanionFile(const std::string& name);
// macOS stores the attributes of x.npy in ._x.npy, which has the same extension.
inline bool IsAttributeFile(const std::string& name) { return name.starts_with("._"); }

// Returns whether `path` is a regular file that holds a tensorcmp report.
bool IsSavedReport(const std::string& path);

}  // namespace tensorcmp
