// The forms that a report is printed in.
#pragma once

#include <string>

#include "core/report_builder.h"

namespace tensorcmp {

struct TextStyle {
  bool colour = false;
};

// For people. A lone pass is one line; several tensors give a table, the failures and the total.
std::string TextReport(const Report& report, TextStyle style = {});

// Protobuf's JSON mapping: what grpcurl prints for Compare.
absl::StatusOr<std::string> JsonReport(const Report& report);

}  // namespace tensorcmp
