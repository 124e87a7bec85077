#include "client/lib/remote_options.h"

#include <array>
#include <cstdio>
#include <cstdlib>

#include "absl/strings/ascii.h"
#include "core/setting_text.h"

namespace tensorcmp {
namespace {

using Text = std::string_view;

constexpr auto kSettings = std::to_array<RemoteSetting>({
    {"tls", "", "Use TLS, and trust the system's authorities.",
     [](Text text, RemoteOptions& o) { return SetSwitch(text, o.tls); }},
    {"tls-ca", "FILE", "Use TLS, and trust the certificates in this PEM file.",
     [](Text text, RemoteOptions& o) { return SetText(text, o.tls_files.authority); }},
    {"tls-cert", "FILE", "This side's certificate, for mutual TLS.",
     [](Text text, RemoteOptions& o) { return SetText(text, o.tls_files.certificate); }},
    {"tls-key", "FILE", "That certificate's private key.",
     [](Text text, RemoteOptions& o) { return SetText(text, o.tls_files.key); }},
    {"tls-name", "NAME", "The name in the server's certificate, if it is not the host's.",
     [](Text text, RemoteOptions& o) { return SetText(text, o.tls_name); }},
    {"token-file", "FILE", "Send the bearer token that this file holds.",
     [](Text text, RemoteOptions& o) { return SetText(text, o.token_file); }},
    {"timeout", "TIME", "Give the comparison up after this long, as in 90s or 10m.",
     [](Text text, RemoteOptions& o) { return SetTime(text, o.timeout, Duration(1)); }},
    {"patience", "TIME", "How long to wait for servers that are busy (no limit) or away (1m).",
     [](Text text, RemoteOptions& o) { return SetTime(text, o.patience, {}); }},
    {"silence", "TIME", "Count a server as lost when it says nothing for this long (30s).",
     [](Text text, RemoteOptions& o) { return SetTime(text, o.silence, Duration(200)); }},
    {"streams", "N", "The most calls that a large comparison is spread over (4).",
     [](Text text, RemoteOptions& o) { return SetCount(text, o.streams, 64); }},
});

}  // namespace

void PrintWaitNotice(std::string_view line) {
  std::fputs(absl::StrCat("tensorcmp: ", line, "\n").c_str(), stderr);
}

std::string RemoteSetting::Variable() const { return VariableName("TENSORCMP_", name); }

std::span<const RemoteSetting> RemoteSettings() { return kSettings; }

absl::StatusOr<RemoteOptions> RemoteOptions::FromEnvironment() {
  RemoteOptions options;
  for (const RemoteSetting& setting : kSettings) {
    const char* text = std::getenv(setting.Variable().c_str());
    if (text == nullptr) continue;
    TENSORCMP_RETURN_IF_ERROR(
        Within(setting.Variable(), setting.set(absl::StripAsciiWhitespace(text), options)));
  }
  return options;
}

}  // namespace tensorcmp
