#include "core/address.h"

#include "absl/strings/numbers.h"
#include "core/text.h"

namespace tensorcmp {

absl::Status CheckAddress(std::string_view address) {
  if (address.starts_with(kUnixPrefix) && address != kUnixPrefix) return absl::OkStatus();
  const size_t colon = address.rfind(':');
  uint32_t port = 0;
  if (colon != std::string_view::npos && colon > 0 && !address.starts_with("http://") &&
      absl::SimpleAtoi(address.substr(colon + 1), &port) && port <= 65535) {
    return absl::OkStatus();
  }
  return Invalid(Quoted(address), " is not an address; write HOST:PORT or unix:PATH");
}

}  // namespace tensorcmp
