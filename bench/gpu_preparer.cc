#include "bench/prepare_kernels.h"
#include "bench/preparer.h"
#include "kernels/cuda/resources.h"

namespace tensorcmp::bench {
namespace {

// Waits for work that was given to the default stream.
absl::Status Finish(cudaError_t started, std::string_view action) {
  TENSORCMP_RETURN_IF_ERROR(cuda::Check(started, action));
  return cuda::Check(cudaStreamSynchronize(nullptr), action);
}

template <class T>
absl::StatusOr<cuda::DeviceArray<T>> CopyToGpu(std::span<const T> values) {
  cuda::DeviceArray<T> array;
  TENSORCMP_RETURN_IF_ERROR(cuda::Allocate(array, values.size()));
  TENSORCMP_RETURN_IF_ERROR(CopyWithGpu(0, array.get(), values.data(), values.size_bytes()));
  return array;
}

class FirstGpuPreparer final : public Preparer {
 public:
  Memory memory() const override { return {.gpu = 0}; }

  absl::StatusOr<std::shared_ptr<std::byte>> Allocate(int64_t size_bytes) const override {
    TENSORCMP_ASSIGN_OR_RETURN(std::shared_ptr<std::byte> block, AllocateOnGpu(0, size_bytes));
    TENSORCMP_RETURN_IF_ERROR(Finish(cudaMemset(block.get(), 0, size_bytes), "clearing"));
    return block;
  }

  absl::Status Fill(const Recipe& recipe) const override {
    return Finish(LaunchFill(recipe), "making the data");
  }

  absl::StatusOr<std::vector<Partial>> Compare(
      std::span<const ReferencePair> pairs, std::span<const ReferencePiece> pieces) const override {
    const int64_t count = std::ssize(pieces);
    TENSORCMP_ASSIGN_OR_RETURN(const auto device_pairs, CopyToGpu(pairs));
    TENSORCMP_ASSIGN_OR_RETURN(const auto device_pieces, CopyToGpu(pieces));
    cuda::DeviceArray<Partial> results;
    TENSORCMP_RETURN_IF_ERROR(cuda::Allocate(results, count));
    TENSORCMP_RETURN_IF_ERROR(
        Finish(LaunchReference(device_pairs.get(), device_pieces.get(), count, results.get()),
               "working out the answer"));
    std::vector<Partial> partials(count);
    TENSORCMP_RETURN_IF_ERROR(
        CopyWithGpu(0, partials.data(), results.get(), count * int64_t{sizeof(Partial)}));
    return partials;
  }

  absl::StatusOr<uint32_t> SumWords(const uint32_t* words, int64_t count) const override {
    uint32_t sum = 0;
    TENSORCMP_ASSIGN_OR_RETURN(const auto device_sum, CopyToGpu<uint32_t>({&sum, 1}));
    TENSORCMP_RETURN_IF_ERROR(Finish(LaunchAddWords(words, count, device_sum.get()), "summing"));
    TENSORCMP_RETURN_IF_ERROR(CopyWithGpu(0, &sum, device_sum.get(), sizeof(sum)));
    return sum;
  }
};

}  // namespace

const Preparer& GpuPreparer() {
  static const FirstGpuPreparer preparer;
  return preparer;
}

}  // namespace tensorcmp::bench
