// What the host hands to the kernels, and the launches. Each is asynchronous on `stream`.
#pragma once

#include <cuda_runtime_api.h>

#include <algorithm>

#include "kernels/cuda/tuning.h"
#include "kernels/reduce/error_scan.h"
#include "kernels/reduce/logits.h"
#include "kernels/reduce/partial.h"

namespace tensorcmp::cuda {

inline constexpr int kLoadBytes = 16;

using SeedKey = unsigned long long;  // NOLINT: atomicMax takes this type.

// One slice.
struct alignas(kLoadBytes) Job {
  ByRole<const std::byte*> data{};  // In device memory, aligned to kLoadBytes.
  int64_t first = 0;
  int count = 0;
  int first_tile = 0;    // Its place in Scratch's per-tile arrays.
  int sample_job = 0;    // The job whose `seed_keys` serve every slice of this pair.
  Thresholds earlier{};  // The extrema of elements that come before the launch's.
  Plan plan;
  std::array<SeedKey, kExtremumCount> seed_keys{};
  int first_row_tile = 0,
      first_score = 0;  // With logits: its places in Scratch's arrays for those.
};

// How much of a job a scan needs. Each tile reads it, and a tile of bytes is only 16 KiB.
template <bool kHasBound>
inline constexpr size_t kScannedJobBytes =
    offsetof(Job, plan) + (kHasBound ? offsetof(Plan, general) : offsetof(Plan, dot_product));

struct TileMismatches {
  RunMask runs;
  int before;  // In the slice's earlier tiles.
};

// Asks for a slice's mismatches number `skip` to `skip + take - 1`.
struct alignas(kLoadBytes) ListJob {
  int job;
  int first_tile;
  int tiles;
  int skip;
  int take;
  int first_listed;  // Their place in Scratch::listed.
};

inline constexpr int kTileMarkWords = kTileElements / 64;

struct SliceErrors {
  std::array<unsigned, kUlpBins + 1> ulps;
  SeedKey atol, rtol;  // The bits of doubles.
  // Each kind follows the last, with room for the slice's own tiles only.
  std::array<uint64_t, kMarkCount * kMaxSliceTiles * kTileMarkWords> marks;
};

// One slot's arrays in device memory.
struct Scratch {
  Job* jobs;
  uint16_t* tile_jobs;
  Partial* tile_partials;
  TileMismatches* tile_mismatches;
  Thresholds* tile_samples;
  Partial* results;  // One for each job.
  ListJob* list_jobs;
  Element* listed;
  TileRows* tile_rows;
  Score* scores;
};

// Jobs with the same kernel are scanned in one launch.
struct ScanKernel {
  void (*function)(Scratch scratch, int first_tile, int step_runs);
  int run_bytes;  // Of all the operands, or 0 if it keeps no runs in shared memory.

  int StepRuns(const Tuning& tuning) const {
    return run_bytes == 0 ? 0 : (tuning.step_bytes + run_bytes - 1) / run_bytes;
  }
};
ScanKernel ScanKernelFor(const Plan& plan);
ScanKernel GeneralScanKernel();

cudaError_t LaunchSample(const Tuning& tuning, const Scratch& scratch, int tiles,
                         cudaStream_t stream);
cudaError_t LaunchScan(const Tuning& tuning, ScanKernel kernel, const Scratch& scratch,
                       int first_tile, int tiles, cudaStream_t stream);
cudaError_t LaunchRescale(const Scratch& scratch, int tiles, cudaStream_t stream);
cudaError_t LaunchMerge(const Scratch& scratch, int jobs, cudaStream_t stream);
// `max_tiles` is the size of the largest of the jobs.
cudaError_t LaunchList(const Scratch& scratch, int list_jobs, int max_tiles, cudaStream_t stream);

// For those of the tiles whose plans have logits.
cudaError_t LaunchLogits(const Scratch& scratch, int tiles, cudaStream_t stream);
static_assert(kMaxSliceTiles * ScoresPerTile(kMaxTopK) <= kSlotScores);

// Of the first job, which has so many tiles.
cudaError_t LaunchErrorScan(const Scratch& scratch, const ErrorScanParams& params, int tiles,
                            SliceErrors* out, cudaStream_t stream);

cudaError_t LoadErrorScanKernel();
cudaError_t LoadLogitsKernel();
// Loads every scan kernel, so that no request waits for that or needs memory for it.
cudaError_t LoadScanKernels();

}  // namespace tensorcmp::cuda
