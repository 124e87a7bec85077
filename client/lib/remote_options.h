// Configures how a client reaches its servers, and how long it keeps trying.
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
  // Returns the defaults, overridden by the environment variables of RemoteFlags.
  static absl::StatusOr<RemoteOptions> FromEnvironment();

  // Lets the server read tensors that are in files by itself. It must allow their folders.
  bool file_ranges = false;
  // Lets a tensor that cannot go by handle go as a device copy or a stream, and one that is no
  // plain range of a file go as a stream. Otherwise its pair is an error.
  bool fallback = true;
  // Device copies live until their call ends, so past this much the other pairs get a new call.
  int64_t copy_bytes_per_call = 256 << 20;

  // This limits a whole Compare.
  std::optional<Duration> timeout;
  // This limits the total wait, between two answers, for servers that are busy or away. By default
  // it is the timeout, or else a minute since a server last said that it was busy; and an address
  // that has only ever refused connections is an error at once.
  std::optional<Duration> patience;
  // A server that sends not even a heartbeat for this long counts as lost.
  Duration silence = std::chrono::seconds(30);
  // One Compare has at most this many calls under way.
  int streams = 4;

  // This applies to TCP addresses. Setting any of the files or the name turns it on too.
  bool tls = false;
  TlsFiles tls_files;    // These are paths. With no authority, the system's are trusted.
  std::string tls_name;  // The server's certificate must have it. It defaults to the first host.
  std::string token_file;

  // During a long wait, the comparing thread calls this now and then with a line that says why.
  std::function<void(std::string_view line)> on_wait = PrintWaitNotice;

  // Works like `file_ranges`, but only for expected, the bound and the baseline.
  bool expected_file_ranges = false;
};

// These flags are also Python's arguments and, after the prefix, environment variables.
std::vector<Flag> RemoteFlags(RemoteOptions& options);
inline constexpr std::string_view kRemoteVariablePrefix = "TENSORCMP_";

// Stores the text as the flag of that name would.
absl::Status SetRemoteOption(std::string_view flag, std::string_view text, RemoteOptions& options);

}  // namespace tensorcmp
