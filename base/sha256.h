// Manifests, shards and the server's store name bytes by their SHA-256.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "base/status.h"

struct evp_md_ctx_st;  // NOLINT(readability-identifier-naming): OpenSSL's.

namespace tensorcmp {

class Sha256 {
 public:
  Sha256();

  void Add(std::string_view bytes);
  // Returns the hash of the bytes so far, in lower-case hexadecimal.
  std::string Hex() const;

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

// Fails unless the text is in the form that Sha256::Hex gives.
absl::Status CheckSha256(std::string_view text);

}  // namespace tensorcmp
