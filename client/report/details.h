// One tensor's part of the text report. Each result ends with a newline.
#pragma once

#include "client/report/report.h"
#include "core/limits.h"

namespace tensorcmp {

std::string PassLine(const v1::Summary& summary, TextStyle style);
// Why the tensor at `index` failed, or could not be compared.
void WriteFailure(const ReportView& report, size_t index, TextStyle style, TextSink out,
                  int64_t most_listed = kMaxListedPerPair);

}  // namespace tensorcmp
