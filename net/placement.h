// Identifies the machine and the namespaces in which this process runs.
#pragma once

#include "tensorcmp/v1/server_info.pb.h"

namespace tensorcmp {

v1::Placement CurrentPlacement();

}  // namespace tensorcmp
