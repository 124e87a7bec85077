// Decides what a caller may name outside its request.
#pragma once

#include "core/sources/operand.h"
#include "server/settings.h"

namespace tensorcmp {

// `peer` is in gRPC's form, such as "ipv4:127.0.0.1:4711".
Access AccessFor(std::string_view peer, const Backend& backend, const Settings& settings);

}  // namespace tensorcmp
