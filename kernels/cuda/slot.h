// A slot is one place in a GPU's ring: a stream, and the memory for one group of launches.
#pragma once

#include <vector>

#include "kernels/backend.h"
#include "kernels/cuda/launch.h"
#include "kernels/cuda/resources.h"
#include "kernels/reduce/slice.h"
#include "kernels/workers.h"

namespace tensorcmp::cuda {

// Returns the most tiles of the span that a slot on `gpu` can take as one slice.
int64_t SliceTiles(const Span& span, int gpu, const Tuning& tuning);

class Slot {
 public:
  // The GPU is current, here and in every other call.
  absl::Status Allocate(int gpu, const Tuning& tuning, int most_metrics_tiles);

  // Takes as many of the leading slices as fit, and starts comparing them without waiting. They
  // must stay valid until Finish or Abandon. Returns how many it took, which is at least one if it
  // has room for the metrics of `slot_tiles`.
  absl::StatusOr<size_t> Start(std::span<const Span> slices, Workers& workers);
  // Waits for what was started, if anything, and adds the results to the tallies.
  absl::Status Finish(Workers& workers);
  // Waits for what was started, and drops it.
  void Abandon();
  absl::Status Wait();

 private:
  // A part's first tile is counted from its job's.
  struct Part {
    int first_tile;
    int64_t count;
    Partial& partial;
  };

  size_t CountFitting(std::span<const Span> slices) const;
  void AssignJobs();
  absl::Status StageOperands(Workers& workers);
  // A small launch is the scan alone, and the host merges its tiles.
  bool is_small() const { return metrics_tiles_ <= std::max(tuning_.small_tiles, metrics_jobs_); }
  int part_tiles() const { return is_small() ? 1 : kGroupTiles; }
  int PartCount(const Job& job) const;
  Part PartAt(const Job& job, int part) const;
  absl::Status Launch();
  absl::Status RenewSums();
  absl::Status ListMismatches();
  absl::Status RunListJobs(std::span<const ListJob> jobs, std::span<MetricsTally* const> tallies);
  Scratch scratch() const;

  int gpu_ = 0, most_metrics_tiles_ = 0;
  Tuning tuning_;
  Stream stream_;
  MirroredArray<std::byte> staging_;
  MirroredArray<Job> jobs_;
  MirroredArray<uint16_t> tile_jobs_;
  PinnedArray<Partial> parts_;
  PinnedArray<Element> listed_;
  MirroredArray<std::byte> tile_results_;
  DeviceArray<Partial> tile_partials_;
  DeviceArray<TileMismatches> tile_mismatches_;
  DeviceArray<Thresholds> tile_samples_;

  std::span<const Span> slices_;
  std::vector<int> job_of_slice_;  // Jobs are sorted by kernel, with the metrics' first.
  std::vector<ScanKernel> kernel_of_job_;
  int tiles_ = 0, metrics_tiles_ = 0, metrics_jobs_ = 0, part_count_ = 0;
  int64_t result_bytes_ = 0;
  bool has_seeds_ = false;
};

}  // namespace tensorcmp::cuda
