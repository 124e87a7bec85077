// Chooses a form of the main kernel, and launches it.
#include <set>

#include "kernels/cuda/scan.cuh"

namespace tensorcmp::cuda {

ScanKernel ScanKernelFor(const Plan& plan) {
  if (const ScanKernel kernel = VerdictKernel(plan); kernel.function != nullptr) return kernel;
  if (plan.is_general) return GeneralScanKernel(plan);
  if (plan.is_masked) return MaskedScanKernel(plan);
  if (plan.test == ElementTest::kDotProduct) return DotProductScanKernel(plan.types);
  const ScanKernel alike = SameTypeScanKernel(plan.types);
  return alike.function != nullptr ? alike : MixedScanKernel(plan.types);
}

cudaError_t LaunchScan(ScanKernel kernel, const Scratch& scratch, int first_tile, int tiles,
                       cudaStream_t stream) {
  kernel.function<<<tiles, kWarp, 0, stream>>>(scratch, first_tile);
  return cudaGetLastError();
}

cudaError_t LoadKernels() {
  std::set<const void*> staged;
  for (const TypeInfo& actual : kPlainTypes) {
    for (const TypeInfo& expected : kPlainTypes) {
      for (int kind = 0; kind < 5; ++kind) {
        Plan plan = PlanFor({{actual.type, expected.type, DType::kF64}});
        if (kind % 2 != 0) plan.test = ElementTest::kDotProduct;
        plan.is_masked = kind / 2 == 1, plan.is_verdict_only = kind == 4;
        staged.insert(reinterpret_cast<const void*>(ScanKernelFor(plan).function));
      }
    }
  }
  // An SM must drain before it divides its memory anew, so the scans' neighbours divide it alike.
  staged.insert({SampleKernel(), MergeKernel(), ListKernel()});
  for (const void* kernel : staged) {
    // These read each byte of global memory once, so they need no L1 cache.
    const cudaError_t error = cudaFuncSetAttribute(
        kernel, cudaFuncAttributePreferredSharedMemoryCarveout, cudaSharedmemCarveoutMaxShared);
    if (error != cudaSuccess) return error;
  }
  std::vector<const void*> others = GatherKernels();
  others.push_back(RescaleKernel());
  OperandTypes scaled{{DType::kI8, DType::kF32}};
  scaled.Add(kActualScale, DType::kF32, kMaxShift);
  others.push_back(reinterpret_cast<const void*>(GeneralScanKernel(PlanFor(scaled)).function));
  others.push_back(
      reinterpret_cast<const void*>(GeneralScanKernel({.test = ElementTest::kTosa}).function));
  for (const DType type : {DType::kF32, DType::kF64, DType::kC64}) {
    const Plan plan = PlanFor({{type, type}});
    others.push_back(reinterpret_cast<const void*>(GeneralScanKernel(plan).function));
    for (int reduction = 1; reduction < kReductionCount; ++reduction) {
      others.push_back(reinterpret_cast<const void*>(ReductionKernel(reduction, plan).function));
    }
  }
  cudaFuncAttributes unused{};
  for (const void* kernel : others) {
    if (const cudaError_t error = cudaFuncGetAttributes(&unused, kernel); error != cudaSuccess)
      return error;
  }
  return cudaSuccess;
}

}  // namespace tensorcmp::cuda
