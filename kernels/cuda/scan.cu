// Chooses a form of the main kernel, and launches it.
#include "kernels/cuda/scan.cuh"

namespace tensorcmp::cuda {

ScanKernel ScanKernelFor(const Plan& plan) {
  if (plan.is_general) return GeneralScanKernel();
  if (plan.is_masked) return MaskedScanKernel(plan);
  if (plan.test == ElementTest::kDotProduct) return DotProductScanKernel(plan.types);
  const ScanKernel alike = SameTypeScanKernel(plan.types);
  return alike.function != nullptr ? alike : MixedScanKernel(plan.types);
}

cudaError_t LaunchScan(const Tuning& tuning, ScanKernel kernel, const Scratch& scratch,
                       int first_tile, int tiles, cudaStream_t stream) {
  const int step_runs = kernel.StepRuns(tuning), stage_bytes = 2 * step_runs * kernel.run_bytes;
  kernel.function<<<tiles, kWarp, stage_bytes, stream>>>(scratch, first_tile, step_runs);
  return cudaGetLastError();
}

cudaError_t LoadScanKernels() {
  for (const TypeInfo& actual : kPlainTypes) {
    for (const TypeInfo& expected : kPlainTypes) {
      for (int kind = 0; kind < 4; ++kind) {
        Plan plan = PlanFor({{actual.type, expected.type, DType::kF64}});
        if (kind % 2 != 0) plan.test = ElementTest::kDotProduct;
        plan.is_masked = kind >= 2;
        // The kernels read each byte of global memory once, so they need no L1 cache.
        const cudaError_t error = cudaFuncSetAttribute(
            ScanKernelFor(plan).function, cudaFuncAttributePreferredSharedMemoryCarveout,
            cudaSharedmemCarveoutMaxShared);
        if (error != cudaSuccess) return error;
      }
    }
  }
  cudaFuncAttributes unused{};
  for (int reduction = 1; reduction < kReductionCount; ++reduction) {
    const cudaError_t error = cudaFuncGetAttributes(&unused, ReductionKernel(reduction).function);
    if (error != cudaSuccess) return error;
  }
  return cudaFuncGetAttributes(&unused, GeneralScanKernel().function);
}

}  // namespace tensorcmp::cuda
