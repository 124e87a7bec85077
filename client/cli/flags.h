// These functions define the flags of the commands that work on files.
#pragma once

#include "client/cli/commands.h"

namespace tensorcmp {

// Parsing then fills `command`, and throws CLI::ParseError on a bad flag.
void AddCompareFlags(CLI::App& app, CompareCommand& command);
void AddGenerateFlags(CLI::App& app, GenerateCommand& command);
void AddFuzzFlags(CLI::App& app, FuzzCommand& command);
void AddInspectFlags(CLI::App& app, InspectCommand& command);
void AddShowFlags(CLI::App& app, ShowCommand& command);

}  // namespace tensorcmp
