// These are the GPU's two loops for the rule auto, on pairs that are not complex. A warp takes a
// tile, and a lane four neighbours at a time.
#include <cub/warp/warp_reduce.cuh>

#include "kernels/cuda/group.cuh"

namespace tensorcmp::cuda {
namespace {

// Copies the job of the block's tile, and returns that tile's number within the job.
__device__ __forceinline__ int FindTile(const Scratch& scratch, int first_tile, Job& job) {
  WarpCopy(job, JobOf(scratch, first_tile + static_cast<int>(blockIdx.x)));
  return first_tile + static_cast<int>(blockIdx.x) - job.first_tile;
}

// Lane 0 gets the result.
template <class State>
__device__ __forceinline__ State WarpMerge(const State& state) {
  __shared__ typename cub::WarpReduce<State>::TempStorage storage;
  return cub::WarpReduce<State>(storage).Reduce(
      state, [](const State& a, const State& b) { return Merge(a, b); });
}

__global__ void __launch_bounds__(kWarp) SumExpectedTiles(Scratch scratch, int first_tile) {
  __shared__ cub::Uninitialized<Job> storage;
  Job& job = storage.Alias();
  const int tile = FindTile(scratch, first_tile, job),
            end = min((tile + 1) * kTileElements, job.count);
  const GroupReader reader(job);
  ExpectedSums sums;
#pragma unroll 1
  for (int at = tile * kTileElements + Lane() * kGroup; at < end; at += kWarpElements) {
    const GroupValues group = reader.Read(at);
#pragma unroll
    for (int i = 0; i < kGroup; ++i) {
      if (group.counts(i) && std::isfinite(group.items[i].r)) sums.AddFinite(group.items[i].r);
    }
  }
  sums = WarpMerge(sums);
  if (Lane() == 0) reinterpret_cast<TileResult<ExpectedSums>*>(job.tile_results)[tile].state = sums;
}

struct AutoStorage {
  Job job;
  AutoParams params;
  AutoSums rows;  // Lane 0 keeps what concerns the rows here.
};

// Adds up the lanes' squares, and ends a row wherever one ends.
class RowCutter {
 public:
  __device__ RowCutter(AutoStorage& shared, int start)
      : rows_(shared.rows),
        length_(shared.params.row_length),
        row_((shared.job.first + start) / length_),
        row_end_((row_ + 1) * length_ - shared.job.first) {}

  // Takes the warp's elements from `first` to `end`.
  __device__ __forceinline__ void Add(const RowSquares (&items)[kGroup], int first, int end) {
    if (length_ < kLeastRowElements) return;
#pragma unroll 1
    for (int from = first; from < end;) {
      const int to = row_end_ < end ? static_cast<int>(row_end_) : end;
#pragma unroll
      for (int i = 0; i < kGroup; ++i) {
        const int position = first + Lane() * kGroup + i;
        if (position >= from && position < to) own_ = own_ + items[i];
      }
      from = to;
      if (to != row_end_) break;
      Flush();
      if (Lane() == 0) rows_.EndRow(row_);
      ++row_, row_end_ += length_;
    }
  }

  __device__ __forceinline__ void Flush() {
    const RowSquares all{WarpSum(own_.errors), WarpSum(own_.expected),
                         WarpSum(static_cast<int>(own_.count))};
    if (Lane() == 0) rows_.open = rows_.open + all;
    own_ = {};
  }

 private:
  AutoSums& rows_;
  const int64_t length_;
  int64_t row_, row_end_;  // The second is a position in the job.
  RowSquares own_;
};

__global__ void __launch_bounds__(kWarp) SumAutoTiles(Scratch scratch, int first_tile) {
  __shared__ cub::Uninitialized<AutoStorage> storage;
  AutoStorage& shared = storage.Alias();
  const Job& job = shared.job;
  const int tile = FindTile(scratch, first_tile, shared.job),
            end = min((tile + 1) * kTileElements, job.count);
  if (Lane() == 0) {
    shared.params = job.params.As<AutoParams>();
    shared.rows = {.row_floor = shared.params.row_floor};
  }
  __syncwarp();
  const GroupReader reader(job);
  RowCutter cutter(shared, tile * kTileElements);
  AutoSums sums;
#pragma unroll 1
  for (int first = tile * kTileElements; first < end; first += kWarpElements) {
    const int at = first + Lane() * kGroup;
    const GroupValues group = reader.Read(at);
    RowSquares squares[kGroup];
#pragma unroll
    for (int i = 0; i < kGroup; ++i) {
      const GeneralValues g = group.At(i);
      if (group.counts(i) && IsFinite(g.whole))
        sums.AddFinite<false>(job.plan, shared.params, g, job.first + at + i);
      squares[i] = sums.open, sums.open = {};
    }
    cutter.Add(squares, first, min(first + kWarpElements, end));
  }
  cutter.Flush();
  sums = WarpMerge(sums);
  if (Lane() == 0)
    reinterpret_cast<TileResult<AutoSums>*>(job.tile_results)[tile].state =
        Merge(sums, shared.rows);
}

}  // namespace

ScanKernel AutoKernel() { return {SumAutoTiles}; }
ScanKernel ExpectedSumsKernel() { return {SumExpectedTiles}; }

}  // namespace tensorcmp::cuda
