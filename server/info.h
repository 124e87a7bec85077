// Builds the response to GetServerInfo.
#pragma once

#include "core/sources/operand.h"
#include "server/settings.h"
#include "server/slots.h"
#include "tensorcmp/v1/server_info.pb.h"

namespace tensorcmp {

// `access` says which routes this caller may use.
v1::GetServerInfoResponse DescribeServer(const Backend& backend, const Access& access,
                                         const Slots& slots, const Settings& settings);

}  // namespace tensorcmp
