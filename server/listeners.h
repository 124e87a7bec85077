// Where the server may listen.
#pragma once

#include <string_view>

#include "server/settings.h"

namespace tensorcmp {

// Fails if the address is malformed, is a socket in use, or would be open to the network
// without the settings saying so.
absl::Status CheckCanListen(std::string_view address, const Settings& settings);

}  // namespace tensorcmp
