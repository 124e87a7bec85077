// Instantiates the scan with a mask or with `ignore_below`.
#include "kernels/cuda/scan.cuh"

namespace tensorcmp::cuda {

ScanKernel MaskedScanKernel(const Plan& plan) {
  if (plan.test == ElementTest::kDotProduct) return KernelOf<MaskedFormat<SharedFormat<true>>>();
  const ScanKernel shared = KernelOf<MaskedFormat<SharedFormat<false>>>();
  const auto tuned = [&]<class Actual, class Expected>(Actual, Expected) {
    if constexpr (IsTunedWithMask(Actual::kType, Expected::kType)) {
      return KernelOf<MaskedFormat<TunedFormat<Actual, Expected, false>>>();
    } else {
      return shared;
    }
  };
  return ChooseLoop<ScanKernel>(plan.types, tuned, shared);
}

}  // namespace tensorcmp::cuda
