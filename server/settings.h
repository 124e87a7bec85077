// What a server is told at start-up.
#pragma once

#include <functional>

#include "base/duration.h"
#include "core/sources/allowed_folders.h"
#include "net/secrets.h"

namespace tensorcmp {

struct Settings {
  AllowedFolders folders;
  bool allow_remote_handles = false;
  int slots = 16;
  Duration idle_timeout = std::chrono::minutes(1);
  Duration drain_timeout = std::chrono::seconds(25);
  // Clients find new servers only when they connect again.
  Duration max_connection_age = std::chrono::minutes(5);

  TlsFiles tls;       // Paths. With an authority, callers need a certificate too.
  std::string token;  // If empty, callers need none.
  bool allow_insecure = false;
  std::string metrics_address;  // If empty, metrics are not served.

  // Why the backend is the one it is, for callers who wonder where the GPU went.
  std::string backend_reason = "it was chosen";
  // Called, perhaps more than once and from any thread, after a call has left the GPU unusable.
  std::function<void()> on_dead_gpu = [] {};
};

}  // namespace tensorcmp
