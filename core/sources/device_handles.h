// Opens the device handles of one call.
#pragma once

#include <map>
#include <span>
#include <string>

#include "core/sources/source.h"

namespace tensorcmp {

// Returns the position of `uuid` among the server's GPUs. The error names both sides' UUIDs.
absl::StatusOr<int> FindGpu(std::string_view uuid, std::span<const std::string> server_uuids);

// Opens each handle once. It stays open until this and every source made from it are destroyed.
class DeviceHandles {
 public:
  absl::StatusOr<std::shared_ptr<const Source>> Open(const v1::DeviceHandle& handle, DType type,
                                                     int64_t count);

 private:
  absl::StatusOr<ImportedMemory> Import(int gpu, const std::string& handle);

  std::map<std::pair<int, std::string>, absl::StatusOr<ImportedMemory>> imports_;
};

}  // namespace tensorcmp
