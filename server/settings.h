// Holds the settings that a server is given at start-up.
#pragma once

#include <functional>

#include "base/duration.h"
#include "core/sources/allowed_folders.h"
#include "net/secrets.h"

namespace tensorcmp {

class Store;

struct Settings {
  AllowedFolders folders;
  std::shared_ptr<Store> store;  // It is null unless the server keeps references.
  bool allow_remote_handles = false;
  int slots = 16;
  Duration idle_timeout = std::chrono::minutes(1);
  Duration drain_timeout = std::chrono::seconds(25);
  // Clients find new servers only when they connect again.
  Duration max_connection_age = std::chrono::minutes(5);

  TlsFiles tls;       // These are paths. With an authority, callers need a certificate too.
  std::string token;  // If empty, callers need none.
  bool allow_insecure = false;
  std::string metrics_address;  // If empty, metrics are not served.

  // This tells callers why the backend was chosen, in case they expected a GPU.
  std::string backend_reason = "it was chosen";
  // This runs after a call has left the GPU unusable, on any thread and perhaps more than once.
  std::function<void()> on_dead_gpu = [] {};
};

}  // namespace tensorcmp
