// How a client reaches its servers, and how long it keeps trying.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "base/flag.h"
#include "net/secrets.h"

namespace tensorcmp {

// Writes the line to standard error.
void PrintWaitNotice(std::string_view line);

struct RemoteOptions {
  // The defaults, changed by the environment variables of RemoteFlags.
  static absl::StatusOr<RemoteOptions> FromEnvironment();

  // Lets the server read tensors that are in files by itself. It must allow their folders.
  bool file_ranges = false;
  // Lets a tensor that cannot go by handle go as a device copy or a stream, and one that is no
  // plain range of a file go as a stream. Otherwise its pair is an error.
  bool fallback = true;
  // Device copies live until their call ends, so past this much the other pairs get a new call.
  int64_t copy_bytes_per_call = 256 << 20;

  // For a whole Compare.
  std::optional<Duration> timeout;
  // How long to wait in all, between two answers, for servers that are busy or away. By default it
  // is the timeout, or else a minute since a server last said that it was busy; and an address that
  // has only ever refused connections is an error at once.
  std::optional<Duration> patience;
  // A server that sends not even a heartbeat for this long counts as lost.
  Duration silence = std::chrono::seconds(30);
  // The most calls that one Compare has under way.
  int streams = 4;

  // For TCP addresses. Any of the files or the name turns it on too.
  bool tls = false;
  TlsFiles tls_files;    // Paths. With no authority, the system's are trusted.
  std::string tls_name;  // That the server's certificate must have. By default, the first host.
  std::string token_file;

  // Called on the comparing thread, now and then during a long wait, with a line that says why.
  std::function<void(std::string_view line)> on_wait = PrintWaitNotice;
};

// The command's flags for these options. Python takes them as arguments, and both from variables
// that start with the prefix.
std::vector<Flag> RemoteFlags(RemoteOptions& options);
inline constexpr std::string_view kRemoteVariablePrefix = "TENSORCMP_";

// Stores the text as the flag of that name would.
absl::Status SetRemoteOption(std::string_view flag, std::string_view text, RemoteOptions& options);

}  // namespace tensorcmp
