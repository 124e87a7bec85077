// Temporary files for tests.
#pragma once

#include <string>

namespace tensorcmp {

class TempFolder {
 public:
  TempFolder();
  TempFolder(const TempFolder&) = delete;
  TempFolder& operator=(const TempFolder&) = delete;
  ~TempFolder();

  std::string Path(const std::string& name) const { return path_ + "/" + name; }
  // Returns the file's path.
  std::string Write(const std::string& name, const std::string& content) const;
  std::string Read(const std::string& name) const;

 private:
  std::string path_;
};

// The contents of a version 1 .npy file. `shape` is a Python tuple.
std::string Npy(const std::string& descr, const std::string& shape, const std::string& data);
std::string NpyWithHeader(const std::string& header, const std::string& data);
std::string Safetensors(const std::string& header, const std::string& data);

}  // namespace tensorcmp
