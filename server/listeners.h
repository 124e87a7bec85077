// Where the server listens, and how each address is protected.
#pragma once

#include <grpcpp/security/server_credentials.h>

#include <string_view>

#include "server/settings.h"

namespace tensorcmp {

// Fails if the address is malformed, is a socket in use, or would be open to the network
// without the settings saying so.
absl::Status CheckCanListen(std::string_view address, const Settings& settings);

// TLS is for TCP. A Unix socket never leaves the machine, and its file's mode says who may use it.
std::shared_ptr<grpc::ServerCredentials> CredentialsFor(std::string_view address,
                                                        const Settings& settings);

}  // namespace tensorcmp
