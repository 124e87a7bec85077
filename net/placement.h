// Where this process runs.
#pragma once

#include "tensorcmp/v1/server_info.pb.h"

namespace tensorcmp {

v1::Placement OwnPlacement();

}  // namespace tensorcmp
