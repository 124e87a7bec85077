// stalled_client ADDRESS: gives a server a handle, and then never sends the other operand.
#include <unistd.h>

#include "client/lib/client.h"

namespace tensorcmp {
namespace {

class StalledSource final : public Source {
 public:
  absl::StatusOr<Bytes> Read(int64_t /*first*/, int64_t /*count*/) const override {
    sleep(120);
    return absl::DeadlineExceededError("nobody killed this client");
  }
};

absl::Status Stall(const std::string& address) {
  TENSORCMP_ASSIGN_OR_RETURN(const std::shared_ptr<std::byte> memory, AllocateOnGpu(0, 4096));
  TensorPair pair{.expected = Tensor{"", DType::kU8, {4096}, std::make_shared<StalledSource>()}};
  TENSORCMP_ASSIGN_OR_RETURN(pair.actual, ViewGpuTensor({DType::kU8, {4096}, memory.get()}));
  return MakeRemoteClient(address)->Compare({&pair, 1}).status();
}

}  // namespace
}  // namespace tensorcmp

int main(int argc, char** argv) { return argc == 2 && tensorcmp::Stall(argv[1]).ok() ? 0 : 2; }
