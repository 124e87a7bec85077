#include "base/sha256.h"

#include <openssl/evp.h>

#include <array>
#include <stdexcept>

#include "absl/strings/escaping.h"
#include "base/text.h"

namespace tensorcmp {
namespace {

constexpr size_t kHashBytes = 32;

// Going on would give every input the same hash.
void RequireOpenSsl(int result) {
  if (result != 1) throw std::runtime_error("OpenSSL cannot compute a SHA-256");
}

}  // namespace

Sha256::Sha256() : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  RequireOpenSsl(context_ != nullptr ? EVP_DigestInit(context_.get(), EVP_sha256()) : 0);
}

void Sha256::Add(std::string_view bytes) {
  RequireOpenSsl(EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size()));
}

std::string Sha256::Hex() const {
  const Sha256 copy;
  std::array<unsigned char, kHashBytes> hash{};
  RequireOpenSsl(EVP_MD_CTX_copy_ex(copy.context_.get(), context_.get()));
  RequireOpenSsl(EVP_DigestFinal_ex(copy.context_.get(), hash.data(), nullptr));
  return absl::BytesToHexString({reinterpret_cast<const char*>(hash.data()), hash.size()});
}

absl::Status CheckSha256(std::string_view text) {
  if (text.size() == 2 * kHashBytes && text.find_first_not_of("0123456789abcdef") == text.npos) {
    return absl::OkStatus();
  }
  return Invalid(Quoted(text), " is not a SHA-256 of 64 lower-case hexadecimal digits");
}

}  // namespace tensorcmp
