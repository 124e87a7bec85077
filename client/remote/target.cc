#include <netdb.h>

#include <array>
#include <set>

#include "absl/strings/str_join.h"
#include "client/remote/connection.h"
#include "net/address.h"

namespace tensorcmp {
namespace {

// A gRPC list has one address family, so IPv4 addresses are written as IPv6. gRPC turns them back.
void Resolve(const std::string& address, std::set<std::string>& found) {
  const addrinfo hints{.ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (getaddrinfo(HostOf(address).c_str(), nullptr, &hints, &first) != 0) return;
  for (const addrinfo* each = first; each != nullptr; each = each->ai_next) {
    std::array<char, NI_MAXHOST> host{};
    if (getnameinfo(each->ai_addr, each->ai_addrlen, host.data(), host.size(), nullptr, 0,
                    NI_NUMERICHOST) == 0) {
      found.insert(absl::StrCat(each->ai_family == AF_INET ? "[::ffff:" : "[", host.data(), "]",
                                address.substr(address.rfind(':'))));
    }
  }
  freeaddrinfo(first);
}

}  // namespace

absl::StatusOr<std::string> MakeTarget(std::span<const std::string> addresses) {
  if (addresses.size() == 1) return addresses[0];
  std::set<std::string> found;
  if (IsUnix(addresses[0])) {
    for (const std::string& address : addresses) found.insert(address.substr(kUnixPrefix.size()));
    return absl::StrCat(kUnixPrefix, absl::StrJoin(found, ","));
  }
  for (const std::string& address : addresses) Resolve(address, found);
  if (found.empty()) return absl::UnavailableError("none of its names could be resolved");
  return "ipv6:" + absl::StrJoin(found, ",");
}

}  // namespace tensorcmp
