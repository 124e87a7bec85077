// Instantiates the scan for equal types. The kernel's function is null for a type that is untuned.
#include "kernels/cuda/scan.cuh"

namespace tensorcmp::cuda {

ScanKernel SameTypeScanKernel(const OperandTypes& types) {
  const auto tuned = []<class Actual, class Expected>(Actual, Expected) -> ScanKernel {
    if constexpr (Actual::kType == Expected::kType) {
      return KernelOf<TunedFormat<Actual, Expected, false>>();
    } else {
      return {};
    }
  };
  return ChooseLoop<ScanKernel>(types, tuned, {});
}

}  // namespace tensorcmp::cuda
