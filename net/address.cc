#include "net/address.h"

#include <arpa/inet.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/text.h"

namespace tensorcmp {

absl::Status CheckAddress(std::string_view address) {
  // The system's functions stop at a zero byte, and would judge another address than was given.
  if (absl::StrContains(address, '\0')) return Invalid(Quoted(address), " holds a zero byte");
  if (address.starts_with(kUnixPrefix) && address != kUnixPrefix) return absl::OkStatus();
  const size_t colon = address.rfind(':');
  uint32_t port = 0;
  if (colon != std::string_view::npos && colon > 0 && !address.starts_with("http://") &&
      !address.starts_with("https://") && absl::SimpleAtoi(address.substr(colon + 1), &port) &&
      port <= 65535) {
    return absl::OkStatus();
  }
  return Invalid(Quoted(address), " is not an address; write HOST:PORT or unix:PATH");
}

absl::StatusOr<std::vector<std::string>> ParseAddresses(std::string_view list) {
  std::vector<std::string> addresses;
  for (const std::string_view item : absl::StrSplit(list, ',', absl::SkipWhitespace())) {
    addresses.emplace_back(absl::StripAsciiWhitespace(item));
    TENSORCMP_RETURN_IF_ERROR(CheckAddress(addresses.back()));
  }
  if (addresses.empty()) return CheckAddress("");
  if (std::ranges::any_of(addresses, IsUnix) && !std::ranges::all_of(addresses, IsUnix)) {
    return Invalid(Quoted(list), " mixes Unix sockets with other addresses; list one kind");
  }
  return addresses;
}

std::string HostOf(std::string_view address) {
  const std::string_view host = address.substr(0, address.rfind(':'));
  return std::string(absl::StripSuffix(absl::StripPrefix(host, "["), "]"));
}

std::string WithPort(std::string_view address, int port) {
  return absl::StrCat(address.substr(0, address.rfind(':') + 1), port);
}

bool IsLocal(std::string_view address) {
  const std::string host = HostOf(address);
  in_addr four{};
  in6_addr six{};
  return IsUnix(address) || host == "localhost" ||
         (inet_pton(AF_INET, host.c_str(), &four) == 1 && ntohl(four.s_addr) >> 24 == 127) ||
         (inet_pton(AF_INET6, host.c_str(), &six) == 1 && IN6_IS_ADDR_LOOPBACK(&six));
}

}  // namespace tensorcmp
