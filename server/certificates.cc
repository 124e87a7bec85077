#include "server/certificates.h"

#include <grpcpp/security/tls_credentials_options.h>

#include <condition_variable>

#include "server/log.h"

namespace tensorcmp {

absl::StatusOr<std::unique_ptr<Certificates>> Certificates::Watch(const TlsFiles& paths) {
  namespace tls = grpc::experimental;
  TENSORCMP_ASSIGN_OR_RETURN(const TlsFiles pem, ReadTlsFiles(paths));
  auto self = std::make_unique<Certificates>();
  TENSORCMP_RETURN_IF_ERROR(self->Use(pem));
  TENSORCMP_ASSIGN_OR_RETURN(auto options,
                             tls::TlsServerCredentialsOptions::Create(self->provider_));
  if (!pem.authority.empty()) {
    options.set_root_certificate_provider(self->provider_);
    options.set_cert_request_type(GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  }
  self->credentials_ = tls::TlsServerCredentials(options);
  self->watcher_ = std::jthread([own = self.get(), paths, pem](const std::stop_token& stop) {
    own->ReloadOnChange(paths, pem, stop);
  });
  return self;
}

absl::Status Certificates::Use(const TlsFiles& pem) {
  if (!pem.authority.empty()) TENSORCMP_RETURN_IF_ERROR(provider_->UpdateRoot(pem.authority));
  return provider_->UpdateIdentityKeyCertPair(
      std::vector<grpc::experimental::IdentityKeyOrSignerCertPair>{{pem.key, pem.certificate}});
}

void Certificates::ReloadOnChange(const TlsFiles& paths, const TlsFiles& first,
                                  const std::stop_token& stop) {
  constexpr std::chrono::seconds kInterval{1};
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any never;
  absl::StatusOr<TlsFiles> previous = first, handled = first;
  while (!never.wait_for(lock, stop, kInterval, [&stop] { return stop.stop_requested(); })) {
    const absl::StatusOr<TlsFiles> now = ReadTlsFiles(paths);
    // Files that differ between two polls may still be being written.
    if (std::exchange(previous, now) != now || std::exchange(handled, now) == now) continue;
    const absl::Status status = now.ok() ? Use(*now) : now.status();
    if (status.ok()) {
      Log(LogLevel::kInfo, "the TLS files have changed, and new connections use them");
    } else {
      Log(LogLevel::kWarning, absl::StrCat("keeping the earlier TLS files: ", status.message()));
    }
  }
}

}  // namespace tensorcmp
