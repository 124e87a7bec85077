// `tensorcmp inspect`, once its flags are parsed.
#pragma once

#include "client/cli/output.h"
#include "client/formats/tensor_file.h"

namespace tensorcmp {

struct InspectCommand {
  std::string path;
  FileHints hints;
  bool json = false;
};

absl::StatusOr<ExitStatus> RunInspect(const InspectCommand& command);

}  // namespace tensorcmp
