// Provides the server's TLS credentials, and reloads them when their files change.
#pragma once

#include <grpcpp/security/server_credentials.h>
#include <grpcpp/security/tls_certificate_provider.h>

#include <memory>
#include <thread>

#include "net/secrets.h"

namespace tensorcmp {

// gRPC's own file watcher needs the key and the certificate to change in one step: it takes
// whatever it reads, and then refuses every new connection. So this one checks the files first, and
// keeps the last good ones while they are missing, half written or do not belong together.
class Certificates {
 public:
  // `paths` must name a certificate. If it names an authority, callers need a certificate too.
  static absl::StatusOr<std::unique_ptr<Certificates>> Watch(const TlsFiles& paths);

  const std::shared_ptr<grpc::ServerCredentials>& credentials() const { return credentials_; }

 private:
  using Provider = grpc::experimental::InMemoryCertificateProvider;

  absl::Status Use(const TlsFiles& pem);
  void ReloadOnChange(const TlsFiles& paths, const TlsFiles& first, const std::stop_token& stop);

  std::shared_ptr<Provider> provider_ = std::make_shared<Provider>();
  std::shared_ptr<grpc::ServerCredentials> credentials_;
  std::jthread watcher_;
};

}  // namespace tensorcmp
