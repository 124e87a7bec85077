#include "client/lib/remote_options.h"

#include <cstdio>

namespace tensorcmp {

void PrintWaitNotice(std::string_view line) {
  std::fputs(absl::StrCat("tensorcmp: ", line, "\n").c_str(), stderr);
}

std::vector<Flag> RemoteFlags(RemoteOptions& options) {
  TlsFiles& files = options.tls_files;
  return {
      SwitchFlag("tls", "Use TLS, and trust the system's authorities.", options.tls),
      {"tls-ca", "FILE", "Use TLS, and trust the certificates in this PEM file.",
       Assign(files.authority, ParseText)},
      {"tls-cert", "FILE", "This side's certificate, for mutual TLS.",
       Assign(files.certificate, ParseText)},
      {"tls-key", "FILE", "That certificate's private key.", Assign(files.key, ParseText)},
      {"tls-name", "NAME", "The name in the server's certificate, if it is not the host's.",
       Assign(options.tls_name, ParseText)},
      {"token-file", "FILE", "Send the bearer token that this file holds.",
       Assign(options.token_file, ParseText)},
      {"timeout", "TIME", "Give the comparison up after this long, as in 90s or 10m.",
       Assign(options.timeout, ParseTime<1>)},
      {"patience", "TIME", "How long to wait for servers that are busy (no limit) or away (1m).",
       Assign(options.patience, ParseTime<0>)},
      {"silence", "TIME", "Count a server as lost when it says nothing for this long (30s).",
       Assign(options.silence, ParseTime<200>)},
      {"streams", "N", "The most calls that a large comparison is spread over (4).",
       Assign(options.streams, ParseInteger<int, 1, 64>)},
      SwitchFlag("expected-file-ranges",
                 "Have the server read the files of the reference, the bound and the baseline.",
                 options.expected_file_ranges),
  };
}

absl::Status SetRemoteOption(std::string_view flag, std::string_view text, RemoteOptions& options) {
  for (const Flag& each : RemoteFlags(options)) {
    if (each.name == flag) return each.store(text);
  }
  return Invalid("it is unknown");
}

absl::StatusOr<RemoteOptions> RemoteOptions::FromEnvironment() {
  RemoteOptions options;
  for (const Flag& flag : RemoteFlags(options)) {
    TENSORCMP_RETURN_IF_ERROR(flag.StoreVariable(kRemoteVariablePrefix));
  }
  return options;
}

}  // namespace tensorcmp
