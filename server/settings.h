// What a server is told at start-up.
#pragma once

#include <functional>

#include "core/sources/allowed_folders.h"

namespace tensorcmp {

inline constexpr int kMaxMessageBytes = 16 << 20;

struct Settings {
  AllowedFolders folders;
  bool allow_remote_handles = false;
  int slots = 64;
  // Why the backend is the one it is, for callers who wonder where the GPU went.
  std::string backend_reason = "it was chosen";
  // Called, perhaps more than once and from any thread, after a call has left the GPU unusable.
  std::function<void()> on_dead_gpu = [] {};
};

}  // namespace tensorcmp
