#include "server/listeners.h"

#include <sys/socket.h>
#include <sys/un.h>

#include "base/file.h"
#include "base/text.h"
#include "net/address.h"

namespace tensorcmp {
namespace {

bool SocketIsServed(std::string_view path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, sizeof(address.sun_path) - 1);
  const FileDescriptor probe(socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0));
  return probe.get() >= 0 &&
         connect(probe.get(), reinterpret_cast<sockaddr*>(&address), sizeof(address)) == 0;
}

}  // namespace

absl::Status CheckCanListen(std::string_view address, const Settings& settings) {
  TENSORCMP_RETURN_IF_ERROR(Within("cannot listen", CheckAddress(address)));
  // gRPC would replace a live socket, and leave its server unreachable.
  if (IsUnix(address) && SocketIsServed(address.substr(kUnixPrefix.size()))) {
    return Invalid("cannot listen on ", Printable(address), ": another process already does");
  }
  const bool is_protected = !settings.tls.certificate.empty() || !settings.token.empty();
  if (IsLocal(address) || is_protected || settings.allow_insecure) return absl::OkStatus();
  return Invalid("will not listen on ", Printable(address),
                 ", where anyone on the network could call: give --token-file, or --tls-cert and "
                 "--tls-key, or else --allow-insecure");
}

}  // namespace tensorcmp
