#include <algorithm>
#include <array>

#include "base/text.h"
#include "server/service.h"

namespace tensorcmp {
namespace {

// gRPC writes an IPv4 address that came through an IPv6 socket as IPv4, and escapes brackets.
constexpr std::array kLocalPeers = {"unix:", "unix-abstract:", "ipv4:127.", "ipv6:%5B::1%5D:"};

absl::Status CheckHandles(std::string_view peer, const Backend& backend, const Settings& settings) {
  if (backend.name() != "cuda") {
    return absl::FailedPreconditionError(
        absl::StrCat("the server compares on the CPU (", settings.backend_reason,
                     "); give it a GPU and start it with --backend cuda"));
  }
  const auto is_peer = [peer](const char* start) { return peer.starts_with(start); };
  if (settings.allow_remote_handles || std::ranges::any_of(kLocalPeers, is_peer)) {
    return absl::OkStatus();
  }
  return absl::PermissionDeniedError(absl::StrCat(
      "the server takes device handles only from loopback and Unix sockets, and this call came "
      "from ",
      Printable(peer), "; share a Unix socket, or start it with --allow-remote-handles"));
}

}  // namespace

Access AccessFor(std::string_view peer, const Backend& backend, const Settings& settings) {
  return {settings.folders, CheckHandles(peer, backend, settings)};
}

}  // namespace tensorcmp
