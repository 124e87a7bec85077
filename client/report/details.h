// One tensor's part of the text report. Each result ends with a newline.
#pragma once

#include "client/report/report.h"

namespace tensorcmp {

std::string PassLine(const v1::Summary& summary, TextStyle style);
// Why a tensor failed, or could not be compared.
std::string FailureDetails(const v1::Summary& summary, TextStyle style);

}  // namespace tensorcmp
