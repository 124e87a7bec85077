// The flags of `tensorcmp compare`.
#pragma once

#include "client/cli/compare.h"

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;
}

namespace tensorcmp {

// Parsing then fills `command`, and throws CLI::ParseError on a bad flag.
void AddCompareFlags(CLI::App& app, CompareCommand& command);

}  // namespace tensorcmp
