#include <google/protobuf/util/json_util.h>

#include "client/report/report.h"

namespace tensorcmp {

absl::StatusOr<std::string> JsonReport(const Report& report) {
  std::string json;
  google::protobuf::util::JsonPrintOptions options;
  options.add_whitespace = true;
  TENSORCMP_RETURN_IF_ERROR(google::protobuf::util::MessageToJsonString(report, &json, options));
  return json;
}

}  // namespace tensorcmp
