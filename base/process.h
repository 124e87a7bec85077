// Configures the process in ways that the executables share.
#pragma once

#include <string_view>

namespace tensorcmp {

// Makes the allocator keep freed chunk buffers. Otherwise each goes back to the kernel, and the
// page faults of getting it again halve a stream's rate.
void KeepFreedMemory();

void ReleaseFreedMemory();

// Raises the limit on open files to its maximum, since a farm has more than 1,024 connections.
void AllowManyOpenFiles();

// Returns the exit status of `run`, or that of `refuse` for the text of an exception. With the
// handler in main itself, clang-tidy takes minutes to trace every exception of the flag parser.
int RunMain(int (*run)(int, char**), int argc, char** argv, int (*refuse)(std::string_view));

}  // namespace tensorcmp
