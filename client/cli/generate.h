// `tensorcmp generate`, once its flags are parsed.
#pragma once

#include "client/lib/generate.h"

namespace tensorcmp {

struct GenerateCommand {
  std::string path;
  std::vector<InputSpec> inputs;
  uint64_t seed = 0;
  bool is_raw = false;
};

absl::Status RunGenerate(const GenerateCommand& command);

}  // namespace tensorcmp
