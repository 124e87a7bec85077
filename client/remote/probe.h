// Tries one route with a real comparison whose answer is known.
#pragma once

#include "client/lib/client.h"

namespace tensorcmp {

// Each error says why the route fails, and what to change.
class Probe {
 public:
  Probe(std::string address, RemoteOptions options, v1::GetServerInfoResponse server);

  absl::Status TryStream() const;
  // Writes a small file into the folder, and removes it again.
  absl::Status TryFileRange(const std::string& folder) const;
  absl::Status TryHandle(int gpu) const;

 private:
  std::string address_;
  RemoteOptions options_;
  v1::GetServerInfoResponse server_;
};

// Compares memory on this GPU, or in the host, without a server.
absl::Status TryInProcess(Memory memory);

// Says what keeps two processes from sharing handles, and the cure. It is empty if none is known.
std::string PlacementAdvice(const v1::Placement& client, const v1::Placement& server);

}  // namespace tensorcmp
