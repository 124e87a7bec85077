// Instantiates the scan for two different types, and for the types that are not tuned.
#include "kernels/cuda/scan.cuh"

namespace tensorcmp::cuda {

ScanKernel MixedScanKernel(const OperandTypes& types) {
  const ScanKernel shared = KernelOf<SharedFormat<false>>();
  const auto tuned = [&]<class Actual, class Expected>(Actual, Expected) {
    if constexpr (Actual::kType != Expected::kType) {
      return KernelOf<TunedFormat<Actual, Expected, false>>();
    } else {
      return shared;
    }
  };
  return ChooseLoop<ScanKernel>(types, tuned, shared);
}

}  // namespace tensorcmp::cuda
