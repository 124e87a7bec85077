#include "kernels/cuda/slot.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <tuple>

#include "kernels/cpu/gather.h"
#include "kernels/cuda/launch.h"
#include "kernels/reduce/rescale.h"
#include "kernels/reduce/subtree.h"

namespace tensorcmp::cuda {
namespace {

constexpr int kSlotParts = kSlotJobs + kMaxSlotTiles / kGroupTiles;

// Returns whether an operand must be copied before kernels on `gpu` can read it in 16-byte loads.
bool NeedsStaging(const Span& span, int role, int gpu) {
  return span.tally->plan().types.Has(role) &&
         (span.strided[role] != nullptr || span.memory[role].gpu != gpu ||
          span.memory[role].other_context ||
          reinterpret_cast<uintptr_t>(span.data[role]) % kLoadBytes != 0);
}

int64_t RoundToLoads(int64_t bytes) { return (bytes + kLoadBytes - 1) / kLoadBytes * kLoadBytes; }

// Returns the room that one operand of a slice takes in the staging buffers.
int64_t StagedBytes(const Span& slice, int role, int gpu) {
  if (!NeedsStaging(slice, role, gpu)) return 0;
  return RoundToLoads(slice.tally->plan().types.Bytes(role, slice.count));
}

// A slice uses the copy that was staged for the one before it, if that has the same bytes.
bool ReusesStaged(std::span<const Span> slices, size_t i, int role) {
  return i > 0 && ShareOperand(slices[i - 1], slices[i], role);
}

// Results start at multiples of kLoadBytes, which suits every state's alignment.
int64_t ResultBytes(const Tally& tally, int64_t tiles) {
  return tally.is_metrics() ? 0 : RoundToLoads(tiles * tally.tile_bytes());
}

// Divides the copy of a host operand into tasks for several threads.
void AddHostCopies(const Span& slice, int role, std::byte* to, int64_t task_bytes,
                   std::vector<std::function<void()>>& tasks) {
  if (const StridedArray* view = slice.strided[role]) {
    const int64_t shares = cpu::Gatherer::ShareCount(slice.count);
    for (int64_t share = 0; share < shares; ++share) {
      tasks.emplace_back([=, &slice] {
        cpu::Gatherer(*view).CopyShare(slice.first, slice.count, share, shares, to);
      });
    }
    return;
  }
  const int64_t bytes = slice.tally->plan().types.Bytes(role, slice.count);
  for (int64_t at = 0; at < bytes; at += task_bytes) {
    tasks.emplace_back([=, from = slice.data[role]] {
      std::memcpy(to + at, from + at, std::min(task_bytes, bytes - at));
    });
  }
}

}  // namespace

int64_t SliceTiles(const Span& span, int gpu, const Tuning& tuning) {
  Span tile = span;
  tile.count = kTileElements;
  int64_t bytes = 0;
  for (int role = 0; role < kRoleCount; ++role) bytes += StagedBytes(tile, role, gpu);
  const uint64_t fitting =
      std::min(tuning.slot_bytes / std::max<int64_t>(bytes, 1),
               kSlotResultBytes / std::max<int64_t>(ResultBytes(*span.tally, 1), 1));
  // Other reductions keep the host busy, so they go round all the slots.
  const int most = span.tally->is_metrics() ? kMaxSliceTiles : kGroupTiles;
  return static_cast<int64_t>(
      std::bit_floor(std::min<uint64_t>(fitting, std::min(most, tuning.slot_tiles))));
}

absl::Status Slot::Allocate(int gpu, const Tuning& tuning, int most_metrics_tiles) {
  gpu_ = gpu;
  most_metrics_tiles_ = std::min(most_metrics_tiles, tuning.slot_tiles);
  tuning_ = tuning;
  cudaStream_t stream = nullptr;
  TENSORCMP_RETURN_IF_ERROR(
      Check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "creating a stream"));
  stream_.reset(stream);
  TENSORCMP_RETURN_IF_ERROR(cuda::Allocate(staging_, tuning.slot_bytes));
  TENSORCMP_RETURN_IF_ERROR(cuda::Allocate(jobs_, kSlotJobs));
  TENSORCMP_RETURN_IF_ERROR(cuda::Allocate(parts_, kSlotParts));
  TENSORCMP_RETURN_IF_ERROR(cuda::Allocate(tile_jobs_, tuning.slot_tiles));
  TENSORCMP_RETURN_IF_ERROR(cuda::Allocate(listed_, kSlotListed));
  TENSORCMP_RETURN_IF_ERROR(cuda::Allocate(tile_results_, kSlotResultBytes));
  TENSORCMP_RETURN_IF_ERROR(cuda::Allocate(tile_partials_, most_metrics_tiles_));
  TENSORCMP_RETURN_IF_ERROR(cuda::Allocate(tile_samples_, most_metrics_tiles_));
  return cuda::Allocate(tile_mismatches_, most_metrics_tiles_);
}

size_t Slot::CountFitting(std::span<const Span> slices) const {
  int64_t bytes = 0, tiles = 0, metrics_tiles = 0, result_bytes = 0;
  size_t i = 0;
  for (; i < std::min<size_t>(slices.size(), kSlotJobs); ++i) {
    for (int role = 0; role < kRoleCount; ++role) {
      if (!ReusesStaged(slices, i, role)) bytes += StagedBytes(slices[i], role, gpu_);
    }
    const int64_t own = TileCount(slices[i].count);
    tiles += own, metrics_tiles += slices[i].tally->is_metrics() ? own : 0;
    result_bytes += ResultBytes(*slices[i].tally, own);
    if (bytes > tuning_.slot_bytes || tiles > tuning_.slot_tiles ||
        metrics_tiles > most_metrics_tiles_ || result_bytes > kSlotResultBytes)
      break;
  }
  return i;
}

absl::StatusOr<size_t> Slot::Start(std::span<const Span> slices, Workers& workers) {
  slices_ = slices.first(CountFitting(slices));
  if (slices_.empty()) return 0;
  AssignJobs();
  TENSORCMP_RETURN_IF_ERROR(StageOperands(workers));
  TENSORCMP_RETURN_IF_ERROR(Launch());
  return slices_.size();
}

void Slot::AssignJobs() {
  const auto kernel_of = [](const Tally& tally) {
    return tally.is_metrics() ? ScanKernelFor(tally.plan())
                              : ReductionKernel(tally.reduction(), tally.plan());
  };
  // A tally's jobs stay together and in order, since they share their seeds.
  std::vector<std::tuple<int, uintptr_t, const Tally*, size_t>> order;
  order.reserve(slices_.size());
  for (size_t i = 0; i < slices_.size(); ++i) {
    const Tally* tally = slices_[i].tally;
    order.emplace_back(tally->reduction(), reinterpret_cast<uintptr_t>(kernel_of(*tally).function),
                       tally, i);
  }
  std::ranges::sort(order);

  job_of_slice_.resize(slices_.size());
  kernel_of_job_.clear();
  result_bytes_ = tiles_ = metrics_tiles_ = metrics_jobs_ = 0;
  int job = 0, sample_job = 0;
  for (const auto& [reduction, kernel, tally, index] : order) {
    const Span& slice = slices_[index];
    if (tally != std::get<const Tally*>(order[sample_job])) sample_job = job;
    jobs_.host[job] = {
        .data = slice.data,
        .first = slice.first,
        .count = static_cast<int>(slice.count),
        .first_tile = tiles_,
        .sample_job = sample_job,
        .earlier = tally->is_metrics() ? MetricsOf(slice).thresholds() : Thresholds{},
        .plan = tally->plan(),
        .tile_results = tile_results_.device.get() + result_bytes_,
        .params = tally->params()};
    const auto tiles = static_cast<int>(TileCount(slice.count));
    if (slices_.size() > kFewJobs) std::fill_n(&tile_jobs_.host[tiles_], tiles, job);
    tiles_ += tiles, result_bytes_ += ResultBytes(*tally, tiles);
    kernel_of_job_.push_back(kernel_of(*tally));
    job_of_slice_[index] = job++;
    if (tally->is_metrics()) metrics_jobs_ = job, metrics_tiles_ = tiles_;
  }
  part_count_ = 0;
  for (Job& each : std::span(jobs_.host.get(), metrics_jobs_))
    each.first_part = part_count_, part_count_ += PartCount(each);
}

int Slot::PartCount(const Job& job) const {
  return (job.count - 1) / (part_tiles() * kTileElements) + 1;
}

Slot::Part Slot::PartAt(const Job& job, int part) const {
  const int elements = part_tiles() * kTileElements;
  return {part * part_tiles(), std::min(elements, job.count - part * elements),
          parts_[job.first_part + part]};
}

absl::Status Slot::StageOperands(Workers& workers) {
  // Pageable operands fill the buffer from its start and go up in one copy. Those that the GPU can
  // copy by itself fill it from its end.
  std::vector<std::function<void()>> from_host;
  int64_t low = 0, high = tuning_.slot_bytes;
  for (size_t i = 0; i < slices_.size(); ++i) {
    const Span& slice = slices_[i];
    Job& job = jobs_.host[job_of_slice_[i]];
    for (int role = 0; role < kRoleCount; ++role) {
      const int64_t room = StagedBytes(slice, role, gpu_);
      if (room == 0) continue;
      if (ReusesStaged(slices_, i, role)) {
        job.data[role] = jobs_.host[job_of_slice_[i - 1]].data[role];
        continue;
      }
      const int64_t bytes = job.plan.types.Bytes(role, slice.count);
      if (slice.memory[role].is_host() && !slice.memory[role].is_pinned) {
        AddHostCopies(slice, role, &staging_.host[low], tuning_.copy_bytes, from_host);
        job.data[role] = &staging_.device[low];
        low += room;
      } else {
        high -= room;
        job.data[role] = &staging_.device[high];
        std::byte* to = &staging_.device[high];
        const StridedArray* view = slice.strided[role];
        const cudaError_t error =
            view != nullptr
                ? LaunchGather(view->origin, view->layout, slice.first, slice.count, to,
                               stream_.get())
                : cudaMemcpyAsync(to, slice.data[role], bytes, cudaMemcpyDefault, stream_.get());
        TENSORCMP_RETURN_IF_ERROR(Check(error, "staging an operand"));
      }
    }
  }
  // Behind the operands, the jobs would wait for the next slot's operands too.
  TENSORCMP_RETURN_IF_ERROR(jobs_.Upload(slices_.size(), stream_.get()));
  if (slices_.size() > kFewJobs)
    TENSORCMP_RETURN_IF_ERROR(tile_jobs_.Upload(tiles_, stream_.get()));
  workers.ForEach(from_host.size(), [&](size_t i) { from_host[i](); });
  return low > 0 ? staging_.Upload(low, stream_.get()) : absl::OkStatus();
}

absl::Status Slot::Launch() {
  const auto jobs = static_cast<int>(slices_.size());
  cudaStream_t stream = stream_.get();
  const auto seeks_extrema = [](const Span& slice) { return !slice.tally->plan().is_verdict_only; };
  has_seeds_ = !is_small() && std::ranges::any_of(slices_, seeks_extrema);
  if (has_seeds_) {
    TENSORCMP_RETURN_IF_ERROR(
        Check(LaunchSample(tuning_, scratch(), metrics_tiles_, stream), "sampling"));
  }
  for (int first = 0, end = 0; first < jobs; first = end) {
    const ScanKernel kernel = kernel_of_job_[first];
    while (end < jobs && kernel_of_job_[end].function == kernel.function) ++end;
    const int first_tile = jobs_.host[first].first_tile;
    const int tiles = (end < jobs ? jobs_.host[end].first_tile : tiles_) - first_tile;
    TENSORCMP_RETURN_IF_ERROR(
        Check(LaunchScan(kernel, scratch(), first_tile, tiles, stream), "scanning"));
  }
  if (result_bytes_ > 0) TENSORCMP_RETURN_IF_ERROR(tile_results_.Download(result_bytes_, stream));
  if (is_small()) return absl::OkStatus();
  const Job& largest =
      *std::ranges::max_element(std::span(jobs_.host.get(), metrics_jobs_), {}, &Job::count);
  return Check(LaunchMerge(scratch(), metrics_jobs_, PartCount(largest), stream), "merging");
}

// Sums again the tiles that need it, which is rare, and merges their groups on the host.
absl::Status Slot::RenewSums() {
  const std::span parts(parts_.get(), part_count_);
  if (std::ranges::none_of(parts, NeedsNewSums)) return absl::OkStatus();
  TENSORCMP_RETURN_IF_ERROR(
      Check(LaunchRescale(scratch(), metrics_tiles_, stream_.get()), "rescaling"));
  if (is_small()) return Wait();
  std::vector<Partial> tiles;
  for (const Job& job : std::span(jobs_.host.get(), metrics_jobs_)) {
    for (int i = 0; i < PartCount(job); ++i) {
      const Part part = PartAt(job, i);
      if (!NeedsNewSums(part.partial)) continue;
      tiles.resize(TileCount(part.count));
      TENSORCMP_RETURN_IF_ERROR(Check(
          cudaMemcpyAsync(tiles.data(), &tile_partials_[job.first_tile + part.first_tile],
                          std::span(tiles).size_bytes(), cudaMemcpyDeviceToHost, stream_.get()),
          "copying from the GPU"));
      TENSORCMP_RETURN_IF_ERROR(Wait());
      part.partial = MergeSubtree(tiles);
    }
  }
  return absl::OkStatus();
}

absl::Status Slot::Finish(Workers& workers) {
  if (slices_.empty()) return absl::OkStatus();
  TENSORCMP_RETURN_IF_ERROR(Wait());
  TENSORCMP_RETURN_IF_ERROR(RenewSums());
  for (size_t i = 0; i < slices_.size(); ++i) {
    const Span& slice = slices_[i];
    const int job = job_of_slice_[i];
    Tally& tally = *slice.tally;
    const std::byte* results =
        tile_results_.host.get() + (jobs_.host[job].tile_results - tile_results_.device.get());
    if (tally.is_metrics()) {
      const std::span parts(&parts_[jobs_.host[job].first_part], PartCount(jobs_.host[job]));
      MetricsOf(slice).AddSlice(slice.count, MergeSubtree(parts));
    } else if (tally.is_ordered()) {
      tally.AddTiles(slice.first, slice.count, results);
    } else {
      workers.ForEach((slice.count + kPieceElements - 1) / kPieceElements, [&](size_t piece) {
        const int64_t skip = static_cast<int64_t>(piece) * kPieceElements;
        tally.AddTiles(slice.first + skip, std::min<int64_t>(kPieceElements, slice.count - skip),
                       results + TileCount(skip) * tally.tile_bytes());
      });
    }
  }
  TENSORCMP_RETURN_IF_ERROR(ListMismatches());
  slices_ = {};
  return absl::OkStatus();
}

// Fills the list buffer as many times as it takes.
absl::Status Slot::ListMismatches() {
  std::vector<ListJob> jobs;
  std::vector<MetricsTally*> tallies;  // Each list job has one.
  int listed = 0;
  for (size_t i = 0; i < slices_.size(); ++i) {
    const int job = job_of_slice_[i];
    if (job >= metrics_jobs_) continue;
    MetricsTally* tally = &MetricsOf(slices_[i]);
    for (int each = 0; each < PartCount(jobs_.host[job]) && tally->wanted() > 0; ++each) {
      const Part part = PartAt(jobs_.host[job], each);
      const auto wanted = static_cast<int>(tally->Reserve(part.partial.counts[kMismatches]));
      for (int skip = 0; skip < wanted;) {
        const int take = std::min(wanted - skip, kSlotListed - listed);
        jobs.push_back({job, jobs_.host[job].first_tile + part.first_tile,
                        static_cast<int>(TileCount(part.count)), skip, take, listed});
        tallies.push_back(tally);
        skip += take;
        listed += take;
        if (listed == kSlotListed) {
          TENSORCMP_RETURN_IF_ERROR(RunListJobs(jobs, tallies));
          jobs.clear(), tallies.clear(), listed = 0;
        }
      }
    }
  }
  return listed > 0 ? RunListJobs(jobs, tallies) : absl::OkStatus();
}

absl::Status Slot::RunListJobs(std::span<const ListJob> jobs,
                               std::span<MetricsTally* const> tallies) {
  TENSORCMP_RETURN_IF_ERROR(Check(LaunchList(scratch(), jobs, stream_.get()), "listing"));
  TENSORCMP_RETURN_IF_ERROR(Wait());
  for (size_t i = 0; i < jobs.size(); ++i)
    tallies[i]->List({&listed_[jobs[i].first_listed], static_cast<size_t>(jobs[i].take)});
  return absl::OkStatus();
}

void Slot::Abandon() {
  Wait().IgnoreError();
  slices_ = {};
}

absl::Status Slot::Wait() {
  return Check(cudaStreamSynchronize(stream_.get()), "comparing on the GPU");
}

Scratch Slot::scratch() const {
  const auto jobs = static_cast<int>(slices_.size());
  Scratch scratch{.jobs = jobs_.device.get(),
                  .tile_jobs = jobs > kFewJobs ? tile_jobs_.device.get() : nullptr,
                  .has_seeds = has_seeds_,
                  .tile_partials = is_small() ? parts_.get() : tile_partials_.get(),
                  .tile_mismatches = tile_mismatches_.get(),
                  .tile_samples = tile_samples_.get(),
                  .parts = parts_.get(),
                  .listed = listed_.get()};
  for (int job = 0; job < kFewJobs; ++job)
    scratch.job_ends[job] = job + 1 < jobs ? jobs_.host[job + 1].first_tile : tiles_;
  return scratch;
}

}  // namespace tensorcmp::cuda
