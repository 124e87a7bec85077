// The host hands these structs to the kernels. Each launch is asynchronous on `stream`.
#pragma once

#include <cuda_runtime_api.h>

#include <algorithm>
#include <vector>

#include "kernels/cuda/tuning.h"
#include "kernels/element/layout.h"
#include "kernels/reduce/reductions.h"

namespace tensorcmp::cuda {

inline constexpr int kLoadBytes = 16;

using SeedKey = unsigned long long;  // NOLINT: CUDA's atomics take this type.

// A job is one slice on the GPU.
struct alignas(kLoadBytes) Job {
  ByRole<const std::byte*> data{};  // These are in device memory, aligned to kLoadBytes.
  int64_t first = 0;
  int count = 0;
  int first_tile = 0;    // This is its place in Scratch's per-tile arrays.
  int first_part = 0;    // This is its place in Scratch::parts.
  int sample_job = 0;    // That job's `seed_keys` serve every slice of this pair.
  Thresholds earlier{};  // These are the extrema from before the launch.
  Plan plan;
  std::array<SeedKey, kExtremumCount> seed_keys{};
  // Only reductions other than the metrics have these.
  std::byte* tile_results = nullptr;
  AnyParams params;
};

// A scan copies only this much of its job, since a tile of bytes is itself only 16 KiB.
template <bool kHasBound>
inline constexpr size_t kScannedJobBytes =
    offsetof(Job, plan) + (kHasBound ? offsetof(Plan, general) : offsetof(Plan, dot_product));

struct TileMismatches {
  RunMask runs;
  int before;  // The part's earlier tiles have so many.
};

// Asks for a part's mismatches number `skip` to `skip + take - 1`.
struct ListJob {
  int job;
  int first_tile;
  int tiles;
  int skip;
  int take;
  int first_listed;  // This is their place in Scratch::listed.
};

// These are one slot's arrays. The kernels write what the host waits for straight into its memory,
// which is sooner than a copy.
struct Scratch {
  Job* jobs;
  // It is null if there are so few jobs that `job_ends` has each one's last tile plus 1. A warp
  // then waits for one load less.
  uint16_t* tile_jobs;
  std::array<int, kFewJobs> job_ends;
  bool has_seeds;
  Partial* tile_partials;
  TileMismatches* tile_mismatches;
  Thresholds* tile_samples;
  // A part is a group of kGroupTiles of a job's tiles, or in a small launch one tile.
  Partial* parts;
  Element* listed;
};

// Jobs with the same kernel are scanned in one launch.
struct ScanKernel {
  void (*function)(Scratch scratch, int first_tile);
  int step_bytes = 0;  // A warp has this much in flight, if it goes through shared memory.
};
ScanKernel ScanKernelFor(const Plan& plan);
ScanKernel GeneralScanKernel(const Plan& plan);
// The function is null for a plan that has no such kernel.
ScanKernel VerdictKernel(const Plan& plan);
// Returns the kernel of a reduction other than the metrics.
ScanKernel ReductionKernel(int reduction, const Plan& plan);
ScanKernel LogitsKernel(const Plan& plan);
ScanKernel AutoKernel(const Plan& plan);
ScanKernel ExpectedSumsKernel(const Plan& plan);

cudaError_t LaunchSample(const Tuning& tuning, const Scratch& scratch, int tiles,
                         cudaStream_t stream);
cudaError_t LaunchScan(ScanKernel kernel, const Scratch& scratch, int first_tile, int tiles,
                       cudaStream_t stream);
cudaError_t LaunchRescale(const Scratch& scratch, int tiles, cudaStream_t stream);
// `max_groups` is the size of the largest of the jobs.
cudaError_t LaunchMerge(const Scratch& scratch, int jobs, int max_groups, cudaStream_t stream);
cudaError_t LaunchList(const Scratch& scratch, std::span<const ListJob> jobs, cudaStream_t stream);

// Loads every kernel, so that no request waits for that or needs memory for it.
cudaError_t LoadKernels();
// These return the kernels that are no ScanKernel.
const void* SampleKernel();
const void* RescaleKernel();
const void* MergeKernel();
const void* ListKernel();
std::vector<const void*> GatherKernels();

// Copies part of a strided tensor of any alignment into `dense`, which is aligned to 16 bytes.
cudaError_t LaunchGather(const std::byte* origin, const Layout& layout, int64_t first,
                         int64_t count, std::byte* dense, cudaStream_t stream);
// Copies the elements with these indices, which are in device memory, likewise.
cudaError_t LaunchPick(const std::byte* origin, const Layout& layout, const int64_t* indices,
                       int64_t count, std::byte* dense, cudaStream_t stream);

}  // namespace tensorcmp::cuda
