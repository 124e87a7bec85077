#include "net/secrets.h"

#include <openssl/crypto.h>
#include <openssl/err.h>
#include <openssl/pem.h>

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "base/file.h"
#include "base/text.h"

namespace tensorcmp {
namespace {

constexpr size_t kMaxTokenBytes = 4096;  // gRPC may refuse more than 8 KiB of metadata.
constexpr int64_t kMaxFileBytes = 4 << 20;

absl::StatusOr<std::string> ReadSecretFile(const std::string& path) {
  TENSORCMP_ASSIGN_OR_RETURN(const std::shared_ptr<const File> file, File::Open(path));
  if (file->size() > kMaxFileBytes) return Invalid("it is larger than the limit of 4 MiB");
  TENSORCMP_ASSIGN_OR_RETURN(const Bytes bytes, file->Copy(0, file->size()));
  return std::string(AsText(bytes, file->size()));
}

template <class Object>
using Owned = std::unique_ptr<Object, void (*)(Object*)>;

// Reads the file into `pem`, and returns the first object of that kind in it.
template <class Object, class Decode>
absl::StatusOr<Owned<Object>> ReadPem(const std::string& path, std::string& pem,
                                      std::string_view kind, Decode decode,
                                      void (*release)(Object*)) {
  const absl::StatusOr<std::string> content = ReadSecretFile(path);
  if (!content.ok()) return Within(Quoted(path), content.status());
  pem = *content;
  const Owned<BIO> input(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())), BIO_vfree);
  // With no callback, OpenSSL would ask the terminal for a password.
  const auto no_password = +[](char*, int, int, void*) { return -1; };
  Owned<Object> object(decode(input.get(), nullptr, no_password, nullptr), release);
  if (object == nullptr) return Invalid(Quoted(path), " holds no ", kind, " in PEM form");
  return object;
}

absl::StatusOr<Owned<X509>> ReadCertificate(const std::string& path, std::string& pem) {
  return ReadPem(path, pem, "certificate", PEM_read_bio_X509, X509_free);
}

}  // namespace

absl::StatusOr<std::string> ParseToken(std::string_view content) {
  const std::string_view token =
      absl::StripAsciiWhitespace(absl::StripPrefix(content, "\xEF\xBB\xBF"));
  if (token.empty()) return Invalid("the token is empty");
  if (token.size() > kMaxTokenBytes) {
    return Invalid("the token is longer than the limit of ", kMaxTokenBytes, " bytes");
  }
  if (std::ranges::all_of(token, absl::ascii_isgraph)) return std::string(token);
  if (token.find('\0') != std::string_view::npos) {
    return Invalid("the token has zero bytes, as UTF-16 or binary data do; save it as ASCII text");
  }
  return Invalid("the token must be one word of printable ASCII, with no spaces or further lines");
}

absl::StatusOr<std::string> ReadToken(const std::string& path) {
  absl::StatusOr<std::string> token = ReadSecretFile(path);
  if (token.ok()) token = ParseToken(*token);
  return token.ok() ? token : Within("the token file " + Quoted(path), token.status());
}

bool SecretsEqual(std::string_view a, std::string_view b) {
  return a.size() == b.size() && CRYPTO_memcmp(a.data(), b.data(), a.size()) == 0;
}

absl::StatusOr<TlsFiles> ReadTlsFiles(const TlsFiles& paths) {
  if (paths.certificate.empty() != paths.key.empty()) {
    return Invalid("a TLS certificate and its key go together; give both or neither");
  }
  // gRPC's threads may outlive main, and OpenSSL must not be torn down under them.
  OPENSSL_init_crypto(OPENSSL_INIT_NO_ATEXIT, nullptr);
  const absl::Cleanup forget = [] { ERR_clear_error(); };
  TlsFiles pem;
  if (!paths.authority.empty()) {
    TENSORCMP_RETURN_IF_ERROR(ReadCertificate(paths.authority, pem.authority).status());
  }
  if (paths.certificate.empty()) return pem;
  TENSORCMP_ASSIGN_OR_RETURN(const Owned<X509> certificate,
                             ReadCertificate(paths.certificate, pem.certificate));
  TENSORCMP_ASSIGN_OR_RETURN(const Owned<EVP_PKEY> key,
                             ReadPem(paths.key, pem.key, "private key without a password",
                                     PEM_read_bio_PrivateKey, EVP_PKEY_free));
  if (X509_check_private_key(certificate.get(), key.get()) == 1) return pem;
  return Invalid(Quoted(paths.key), " is not the key of ", Quoted(paths.certificate));
}

}  // namespace tensorcmp
