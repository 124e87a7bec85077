// Takes the CUDA backend's place in a build without CUDA.
#include "kernels/backend.h"

namespace tensorcmp {

absl::StatusOr<std::unique_ptr<Backend>> MakeCudaBackend(int /*threads*/) {
  return absl::FailedPreconditionError("no usable GPU: this build has CUDA turned off");
}

}  // namespace tensorcmp
