// Instantiates the scan with a bound, for the rule dot-product.
#include "kernels/cuda/scan.cuh"

namespace tensorcmp::cuda {

ScanKernel DotProductScanKernel(const OperandTypes& types) {
  const ScanKernel shared = KernelOf<SharedFormat<true>>();
  if (types.of[kBound] != DType::kF64) return shared;
  const auto tuned = [&]<class Actual, class Expected>(Actual, Expected) {
    if constexpr (Expected::kType == DType::kF64 && Actual::kBits < 64) {
      return KernelOf<TunedFormat<Actual, Expected, true>>();
    } else {
      return shared;
    }
  };
  return ChooseLoop<ScanKernel>(types, tuned, shared);
}

}  // namespace tensorcmp::cuda
