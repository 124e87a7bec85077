// These are the GPU's two kernels for the rule auto, on pairs that are not complex. A warp takes a
// tile. Narrow floats are staged for the fast loop, and of other types a lane reads four at a time.
#include "kernels/cuda/auto_loop.cuh"
#include "kernels/cuda/group.cuh"
#include "kernels/cuda/reduction.cuh"

namespace tensorcmp::cuda {
namespace {

struct AutoStorage {
  Job job;
  AutoParams params;
  AutoSums rows;  // Lane 0 keeps what concerns the rows here.

  // Returns the tile's number within the job.
  __device__ __forceinline__ int Begin(const Scratch& scratch, int first_tile) {
    const int tile = FindTile(scratch, first_tile, job);
    if (Lane() == 0) {
      params = job.params.As<AutoParams>();
      rows = {.row_floor = params.row_floor};
    }
    __syncwarp();
    return tile;
  }

  __device__ __forceinline__ void End(int tile, const AutoSums& own) const {
    const AutoSums all = WarpMerge(own);
    if (Lane() == 0) ResultOf<AutoSums>(job, tile).state = Merge(all, rows);
  }
};

// Holds the squares of some of a lane's elements, which lie in the same row as `position`.
struct RowPart {
  int position;
  RowSquares squares;
};

// Adds up the lanes' squares, and ends a row wherever one ends.
class RowCutter {
 public:
  __device__ RowCutter(AutoStorage& shared, int start)
      : rows_(shared.rows),
        length_(shared.params.row_length),
        row_((shared.job.first + start) / length_),
        row_end_((row_ + 1) * length_ - shared.job.first) {}

  __device__ __forceinline__ bool EndsRowBy(int end) const {
    return length_ >= kLeastRowElements && row_end_ <= end;
  }

  // Returns how many of the kItems elements from `position` on lie in the first one's row.
  __device__ __forceinline__ int ItemsInRow(int position) const {
    const int length = length_ < kTileElements ? static_cast<int>(length_) : kTileElements;
    const int past = position - static_cast<int>(row_end_);
    return min(past < 0 ? -past : length - past % length, kItems);
  }

  __device__ __forceinline__ void AddToOpenRow(const RowSquares& squares) {
    if (length_ >= kLeastRowElements) own_ = own_ + squares;
  }

  // Takes the warp's elements from `first` to `end`.
  template <int kCount>
  __device__ __forceinline__ void Add(const RowPart (&parts)[kCount], int first, int end) {
    if (length_ < kLeastRowElements) return;
#pragma unroll 1
    for (int from = first; from < end;) {
      const int to = row_end_ < end ? static_cast<int>(row_end_) : end;
#pragma unroll
      for (const RowPart& part : parts) {
        if (part.position >= from && part.position < to) own_ = own_ + part.squares;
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

__device__ __forceinline__ RowSquares TakeOpen(AutoSums& sums) {
  return ::cuda::std::exchange(sums.open, {});
}

__global__ void __launch_bounds__(kWarp) SumAutoTiles(Scratch scratch, int first_tile) {
  __shared__ cub::Uninitialized<AutoStorage> storage;
  AutoStorage& shared = storage.Alias();
  const Job& job = shared.job;
  const int tile = shared.Begin(scratch, first_tile),
            end = min((tile + 1) * kTileElements, job.count);
  const GroupReader reader(job);
  RowCutter cutter(shared, tile * kTileElements);
  AutoSums sums;
#pragma unroll 1
  for (int first = tile * kTileElements; first < end; first += kWarpElements) {
    const int at = first + Lane() * kGroup;
    const GroupValues group = reader.Read(at);
    RowPart parts[kGroup];
#pragma unroll
    for (int i = 0; i < kGroup; ++i) {
      const GeneralValues g = group.At(i);
      if (group.counts(i) && IsFinite(g.whole))
        sums.AddFinite<false>(job.plan, shared.params, g, job.first + at + i);
      parts[i] = {at + i, TakeOpen(sums)};
    }
    cutter.Add(parts, first, min(first + kWarpElements, end));
  }
  cutter.Flush();
  shared.End(tile, sums);
}

// A lane takes kItems neighbours of each run. If a row ends among them, those after it go through
// the exact code, as do those that the fast loop leaves.
class AutoFloatScanner {
 public:
  __device__ AutoFloatScanner(AutoStorage& shared, int tile)
      : shared_(shared),
        job_(shared.job),
        masker_(job_),
        cutter_(shared, tile * kTileElements),
        loop_(job_.plan.types, shared.params) {}

  // The run is at `start` in the job, and at `offset` in the step.
  __device__ __forceinline__ void AddRun(Step<FloatsFormat>& step, int offset, int start) {
    const int end = min(start + kRunElements, job_.count);
    const int at = offset + Lane() * kItems, position = start + Lane() * kItems;
    const bool ends_row = cutter_.EndsRowBy(end);
    int in_row = kItems;
    if (ends_row) cutter_.AddToOpenRow(TakeRowPart()), in_row = cutter_.ItemsInRow(position);

    float x[kItems], r[kItems];
    ReadFloats(job_.plan.types.of[kActual], step.Operand(kActual), at, x);
    ReadFloats(job_.plan.types.of[kExpected], step.Operand(kExpected), at, r);
    const unsigned skipped = masker_.LeftOut(position, x, r),
                   later = (1U << kItems) - (1U << in_row);
    unsigned left = loop_.Add(x, r, skipped | later) | (later & ~skipped);

    RowSquares next_row;
    if (__any_sync(kAllLanes, left != 0)) {
#pragma unroll 1
      for (; left != 0; left &= left - 1) {
        const int i = __ffs(static_cast<int>(left)) - 1;
        const RowSquares before = TakeOpen(sums_);
        AddExactly(x, r, i, job_.first + position + i);
        if (i >= in_row) next_row = next_row + TakeOpen(sums_);
        sums_.open = sums_.open + before;
      }
      loop_.SetWorst(WarpLargest(sums_.element.value));
    }
    if (ends_row)
      cutter_.Add({{position, TakeRowPart()}, {position + in_row, next_row}}, start, end);
  }

  __device__ __forceinline__ AutoSums Finish() {
    cutter_.AddToOpenRow(TakeRowPart());
    cutter_.Flush();
    loop_.Finish(sums_);
    return sums_;
  }

 private:
  __device__ __forceinline__ void AddExactly(const float (&xs)[kItems], const float (&rs)[kItems],
                                             int item, int64_t index) {
    float x = 0, r = 0;  // A variable index would take the items out of their registers.
#pragma unroll
    for (int i = 0; i < kItems; ++i) x = i == item ? xs[i] : x, r = i == item ? rs[i] : r;
    const Values v{x, r, double{x} - r};
    if (IsFinite(v)) sums_.AddFinite<false>(job_.plan, shared_.params, {v, {}, v}, index);
  }

  __device__ __forceinline__ RowSquares TakeRowPart() {
    loop_.EndRowPart(sums_);
    return TakeOpen(sums_);
  }

  AutoStorage& shared_;
  const Job& job_;
  const FloatMasker masker_;
  RowCutter cutter_;
  AutoLoop loop_;
  AutoSums sums_;
};

__global__ void __launch_bounds__(kWarp, 1) SumAutoFloats(Scratch scratch, int first_tile) {
  __shared__ cub::Uninitialized<AutoStorage> storage;
  __shared__ Step<FloatsFormat> steps[2];
  AutoStorage& shared = storage.Alias();
  const Job& job = shared.job;
  const int tile = shared.Begin(scratch, first_tile);
  AutoFloatScanner scanner(shared, tile);
  const auto add = [&](Step<FloatsFormat>& step, int start) {
#pragma unroll 1
    for (int offset = 0; offset < step.kElements && start + offset < job.count;
         offset += kRunElements)
      scanner.AddRun(step, offset, start + offset);
  };
  ForEachStep(
      job, {{job.plan.types.of[kActual], job.plan.types.of[kExpected]}}, job.first_tile + tile,
      steps, [] {}, add);
  shared.End(tile, scanner.Finish());
}

}  // namespace

ScanKernel AutoKernel(const Plan& plan) {
  if (HasNarrowFloats(plan)) return {SumAutoFloats, sizeof(Step<FloatsFormat>)};
  return {SumAutoTiles};
}

}  // namespace tensorcmp::cuda
