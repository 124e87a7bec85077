// A saved JSON report is read in pieces, so that it takes little memory.
#pragma once

#include <google/protobuf/io/zero_copy_stream.h>

#include "client/lib/results.h"

namespace tensorcmp {

// Fills the empty `results`. Refuses a report that is incomplete or newer than this version.
absl::Status ReadJsonReport(google::protobuf::io::ZeroCopyInputStream& json, Results& results);
// Works the same way. An error starts with the path.
absl::Status ReadReportFile(const std::string& path, Results& results);

// Fails for the report that the command saves if it is killed, or cannot compare anything.
absl::Status CheckHasResults(const ReportView& report);

}  // namespace tensorcmp
