// Reads a saved JSON report in little memory.
#pragma once

#include <google/protobuf/io/zero_copy_stream.h>

#include "client/lib/results.h"

namespace tensorcmp {

// It refuses a report that is newer than this version, or not whole. `results` is empty.
absl::Status ReadJsonReport(google::protobuf::io::ZeroCopyInputStream& json, Results& results);

}  // namespace tensorcmp
