#include "kernels/cuda/slot.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <functional>

#include "kernels/cuda/gather.h"
#include "kernels/reduce/rescale.h"
#include "kernels/reduce/slice.h"

namespace tensorcmp::cuda {
namespace {

// Whether an operand must be copied before kernels on `gpu` can read it in 16-byte loads.
bool NeedsStaging(const Span& span, int role, int gpu) {
  return span.tally->plan().types.Has(role) &&
         ((role == kMask && span.strided_mask != nullptr) || span.memory[role].gpu != gpu ||
          span.memory[role].other_context ||
          reinterpret_cast<uintptr_t>(span.data[role]) % kLoadBytes != 0);
}

// The room that one operand of a slice takes in the staging buffers.
int64_t StagedBytes(const Span& slice, int role, int gpu) {
  if (!NeedsStaging(slice, role, gpu)) return 0;
  const int64_t bytes = slice.tally->plan().types.Bytes(role, slice.count);
  return (bytes + kLoadBytes - 1) / kLoadBytes * kLoadBytes;
}

size_t CountFitting(std::span<const Span> slices, int gpu, const Tuning& tuning) {
  int64_t bytes = 0, tiles = 0, row_tiles = 0, scores = 0;
  size_t fitting = 0;
  for (const Span& slice : slices) {
    for (int role = 0; role < kRoleCount; ++role) bytes += StagedBytes(slice, role, gpu);
    tiles += TileCount(slice.count);
    if (bytes > tuning.slot_bytes || tiles > tuning.slot_tiles || fitting == kSlotJobs) break;
    if (const int top_k = slice.tally->plan().logits.top_k; top_k > 0) {
      row_tiles += TileCount(slice.count);
      scores += TileCount(slice.count) * ScoresPerTile(top_k);
      if (row_tiles > kSlotRowTiles || scores > kSlotScores) break;
    }
    ++fitting;
  }
  return fitting;
}

}  // namespace

int64_t SliceTiles(const Span& span, int gpu, const Tuning& tuning) {
  Span tile = span;
  tile.count = kTileElements;
  int64_t bytes = 0;
  for (int role = 0; role < kRoleCount; ++role) bytes += StagedBytes(tile, role, gpu);
  const uint64_t fitting = tuning.slot_bytes / std::max<int64_t>(bytes, 1);
  return std::min<int64_t>(kMaxSliceTiles, static_cast<int64_t>(std::bit_floor(fitting)));
}

absl::Status Slot::Allocate(int gpu, const Tuning& tuning) {
  gpu_ = gpu;
  tuning_ = tuning;
  cudaStream_t stream = nullptr;
  TENSORCMP_RETURN_IF_ERROR(
      Check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "creating a stream"));
  stream_.reset(stream);
  TENSORCMP_RETURN_IF_ERROR(cuda::Allocate(staging_, tuning.slot_bytes));
  TENSORCMP_RETURN_IF_ERROR(cuda::Allocate(jobs_, kSlotJobs));
  TENSORCMP_RETURN_IF_ERROR(cuda::Allocate(results_, kSlotJobs));
  TENSORCMP_RETURN_IF_ERROR(cuda::Allocate(tile_jobs_, tuning.slot_tiles));
  TENSORCMP_RETURN_IF_ERROR(cuda::Allocate(list_jobs_, kSlotJobs));
  TENSORCMP_RETURN_IF_ERROR(cuda::Allocate(listed_, kSlotListed));
  TENSORCMP_RETURN_IF_ERROR(cuda::Allocate(tile_rows_, kSlotRowTiles));
  TENSORCMP_RETURN_IF_ERROR(cuda::Allocate(scores_, kSlotScores));
  TENSORCMP_RETURN_IF_ERROR(cuda::Allocate(tile_partials_, tuning.slot_tiles));
  TENSORCMP_RETURN_IF_ERROR(cuda::Allocate(tile_samples_, tuning.slot_tiles));
  return cuda::Allocate(tile_mismatches_, tuning.slot_tiles);
}

absl::StatusOr<size_t> Slot::Start(std::span<const Span> slices, Workers& workers) {
  slices_ = slices.first(CountFitting(slices, gpu_, tuning_));
  AssignJobs();
  TENSORCMP_RETURN_IF_ERROR(StageOperands(workers));
  TENSORCMP_RETURN_IF_ERROR(Launch());
  return slices_.size();
}

void Slot::AssignJobs() {
  std::vector<std::pair<ScanKernel, size_t>> order;
  order.reserve(slices_.size());
  for (size_t i = 0; i < slices_.size(); ++i) {
    order.emplace_back(ScanKernelFor(slices_[i].tally->plan()), i);
  }
  std::ranges::stable_sort(order, std::less<>{},
                           [](const auto& entry) { return entry.first.function; });

  job_of_slice_.resize(slices_.size());
  kernel_of_job_.clear();
  tiles_ = row_tiles_ = score_count_ = 0;
  int job = 0, sample_job = 0;
  for (const auto& [kernel, index] : order) {
    const Span& slice = slices_[index];
    if (slice.tally != slices_[order[sample_job].second].tally) sample_job = job;
    jobs_.host[job] = {.data = slice.data,
                       .first = slice.first,
                       .count = static_cast<int>(slice.count),
                       .first_tile = tiles_,
                       .sample_job = sample_job,
                       .earlier = slice.tally->thresholds(),
                       .plan = slice.tally->plan(),
                       .first_row_tile = row_tiles_,
                       .first_score = score_count_};
    const auto tiles = static_cast<int>(TileCount(slice.count));
    std::fill_n(&tile_jobs_.host[tiles_], tiles, job);
    tiles_ += tiles;
    if (const int top_k = slice.tally->plan().logits.top_k; top_k > 0) {
      row_tiles_ += tiles, score_count_ += tiles * ScoresPerTile(top_k);
    }

    kernel_of_job_.push_back(kernel);
    job_of_slice_[index] = job++;
  }
}

absl::Status Slot::StageOperands(Workers& workers) {
  struct Copy {
    const std::byte* from;
    int64_t offset;
    int64_t bytes;
  };
  // Pageable operands fill the buffer from its start and go up in one copy. Those that the GPU can
  // copy by itself fill it from its end.
  std::vector<Copy> from_host;
  int64_t low = 0, high = tuning_.slot_bytes;
  for (size_t i = 0; i < slices_.size(); ++i) {
    const Span& slice = slices_[i];
    Job& job = jobs_.host[job_of_slice_[i]];
    for (int role = 0; role < kRoleCount; ++role) {
      const int64_t room = StagedBytes(slice, role, gpu_);
      if (room == 0) continue;
      const int64_t bytes = job.plan.types.Bytes(role, slice.count);
      if (slice.memory[role].is_host() && !slice.memory[role].is_pinned) {
        for (int64_t at = 0; at < bytes; at += tuning_.copy_bytes) {
          from_host.push_back(
              {slice.data[role] + at, low + at, std::min<int64_t>(tuning_.copy_bytes, bytes - at)});
        }
        job.data[role] = &staging_.device[low];
        low += room;
      } else {
        high -= room;
        job.data[role] = &staging_.device[high];
        std::byte* to = &staging_.device[high];
        const StridedArray* mask = role == kMask ? slice.strided_mask : nullptr;
        const cudaError_t error =
            mask != nullptr
                ? LaunchGather(mask->origin, mask->layout, slice.first, bytes, to, stream_.get())
                : cudaMemcpyAsync(to, slice.data[role], bytes, cudaMemcpyDefault, stream_.get());
        TENSORCMP_RETURN_IF_ERROR(Check(error, "staging an operand"));
      }
    }
  }
  workers.ForEach(from_host.size(), [&](size_t i) {
    std::memcpy(&staging_.host[from_host[i].offset], from_host[i].from, from_host[i].bytes);
  });
  return low > 0 ? staging_.Upload(low, stream_.get()) : absl::OkStatus();
}

absl::Status Slot::Launch() {
  const auto jobs = static_cast<int>(slices_.size());
  cudaStream_t stream = stream_.get();
  TENSORCMP_RETURN_IF_ERROR(jobs_.Upload(jobs, stream));
  TENSORCMP_RETURN_IF_ERROR(tile_jobs_.Upload(tiles_, stream));
  // A seed serves a pair's other tiles, so it needs some.
  if (tiles_ > jobs) {
    TENSORCMP_RETURN_IF_ERROR(Check(LaunchSample(tuning_, scratch(), tiles_, stream), "sampling"));
  }
  for (int first = 0, end = 0; first < jobs; first = end) {
    const ScanKernel kernel = kernel_of_job_[first];
    while (end < jobs && kernel_of_job_[end].function == kernel.function) ++end;
    const int first_tile = jobs_.host[first].first_tile;
    const int tiles = (end < jobs ? jobs_.host[end].first_tile : tiles_) - first_tile;
    TENSORCMP_RETURN_IF_ERROR(
        Check(LaunchScan(tuning_, kernel, scratch(), first_tile, tiles, stream), "scanning"));
  }
  const auto is_wide = [](const Span& slice) { return MayLeaveRange(slice.tally->plan().types); };
  if (std::ranges::any_of(slices_, is_wide)) {
    TENSORCMP_RETURN_IF_ERROR(Check(LaunchRescale(scratch(), tiles_, stream), "rescaling"));
  }
  TENSORCMP_RETURN_IF_ERROR(Check(LaunchMerge(scratch(), jobs, stream), "merging"));
  if (row_tiles_ > 0) {
    TENSORCMP_RETURN_IF_ERROR(Check(LaunchLogits(scratch(), tiles_, stream), "scoring rows"));
    TENSORCMP_RETURN_IF_ERROR(tile_rows_.Download(row_tiles_, stream));
    TENSORCMP_RETURN_IF_ERROR(scores_.Download(score_count_, stream));
  }
  return results_.Download(jobs, stream);
}

absl::Status Slot::Finish() {
  if (slices_.empty()) return absl::OkStatus();
  TENSORCMP_RETURN_IF_ERROR(Wait());
  for (size_t i = 0; i < slices_.size(); ++i) {
    slices_[i].tally->Add(TileCount(slices_[i].count), results_.host[job_of_slice_[i]]);
    if (RowTally* rows = slices_[i].tally->rows()) {
      const Job& job = jobs_.host[job_of_slice_[i]];
      rows->Add(job.count, &tile_rows_.host[job.first_row_tile], &scores_.host[job.first_score]);
    }
  }
  TENSORCMP_RETURN_IF_ERROR(ListMismatches());
  slices_ = {};
  return absl::OkStatus();
}

// Fills the list buffer as many times as it takes.
absl::Status Slot::ListMismatches() {
  std::vector<Tally*> tallies;  // One for each list job.
  int listed = 0;
  for (size_t i = 0; i < slices_.size(); ++i) {
    const int job = job_of_slice_[i];
    Tally* tally = slices_[i].tally;
    const auto wanted = static_cast<int>(tally->Reserve(results_.host[job].counts[kMismatches]));
    const auto tiles = static_cast<int>(TileCount(slices_[i].count));
    for (int skip = 0; skip < wanted;) {
      const int take = std::min(wanted - skip, kSlotListed - listed);
      list_jobs_.host[tallies.size()] = {job,   jobs_.host[job].first_tile, tiles, skip, take,
                                         listed};
      tallies.push_back(tally);
      skip += take;
      listed += take;
      if (listed == kSlotListed) {
        TENSORCMP_RETURN_IF_ERROR(RunListJobs(tallies, std::exchange(listed, 0)));
      }
    }
  }
  return listed > 0 ? RunListJobs(tallies, listed) : absl::OkStatus();
}

absl::Status Slot::RunListJobs(std::vector<Tally*>& tallies, int listed) {
  const auto count = static_cast<int>(tallies.size());
  const int max_tiles =
      std::ranges::max(std::span(list_jobs_.host.get(), count), {}, &ListJob::tiles).tiles;
  TENSORCMP_RETURN_IF_ERROR(list_jobs_.Upload(count, stream_.get()));
  TENSORCMP_RETURN_IF_ERROR(
      Check(LaunchList(scratch(), count, max_tiles, stream_.get()), "listing"));
  TENSORCMP_RETURN_IF_ERROR(listed_.Download(listed, stream_.get()));
  TENSORCMP_RETURN_IF_ERROR(Wait());
  for (int i = 0; i < count; ++i) {
    const ListJob& job = list_jobs_.host[i];
    tallies[i]->List({&listed_.host[job.first_listed], static_cast<size_t>(job.take)});
  }
  tallies.clear();
  return absl::OkStatus();
}

absl::Status Slot::ScanErrors(const Span& slice, const ErrorScanParams& params,
                              const MirroredArray<SliceErrors>& room, const VisitPiece& visit,
                              Workers& workers) {
  slices_ = {&slice, 1};
  AssignJobs();
  TENSORCMP_RETURN_IF_ERROR(StageOperands(workers));
  slices_ = {};
  TENSORCMP_RETURN_IF_ERROR(jobs_.Upload(1, stream_.get()));
  TENSORCMP_RETURN_IF_ERROR(
      Check(LaunchErrorScan(scratch(), params, tiles_, room.device.get(), stream_.get()),
            "scanning the errors"));
  const int words = tiles_ * kTileMarkWords;
  const size_t bytes = offsetof(SliceErrors, marks) + sizeof(uint64_t) * kMarkCount * words;
  TENSORCMP_RETURN_IF_ERROR(Check(cudaMemcpyAsync(room.host.get(), room.device.get(), bytes,
                                                  cudaMemcpyDeviceToHost, stream_.get()),
                                  "copying from the GPU"));
  TENSORCMP_RETURN_IF_ERROR(Wait());
  const SliceErrors& found = room.host[0];
  workers.ForEach((slice.count + kPieceElements - 1) / kPieceElements, [&](size_t task) {
    const int64_t skip = static_cast<int64_t>(task) * kPieceElements;
    ErrorScanPiece piece{slice.first + skip,
                         static_cast<int>(std::min<int64_t>(kPieceElements, slice.count - skip)),
                         {&found.marks[skip / 64], &found.marks[words + skip / 64]}};
    if (task == 0) {
      std::copy_n(found.ulps.begin(), kUlpBins, piece.sizes.ulps.begin());
      piece.sizes.atol = BitCast<double>(found.atol);
      piece.sizes.rtol = BitCast<double>(found.rtol);
    }
    visit(piece);
  });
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
  return {jobs_.device.get(),      tile_jobs_.device.get(), tile_partials_.get(),
          tile_mismatches_.get(),  tile_samples_.get(),     results_.device.get(),
          list_jobs_.device.get(), listed_.device.get(),    tile_rows_.device.get(),
          scores_.device.get()};
}

}  // namespace tensorcmp::cuda
