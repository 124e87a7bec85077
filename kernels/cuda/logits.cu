// The GPU's pass over rows of scores. A warp takes each tile, so a few long rows keep as many warps
// busy as many short ones do.
#include <cub/warp/warp_reduce.cuh>
#include <cuda/functional>

#include "kernels/cuda/group.cuh"

namespace tensorcmp::cuda {
namespace {

// Short rows are decoded into shared memory this many elements at a time.
constexpr int kShortElements = 512;

struct LogitsStorage {
  Job job;
  double scores[2][kShortElements];  // Column by column, so that the lanes read adjacent banks.
  Score tops[2 * kMaxTopK];          // Actual's, then expected's.
  cub::WarpReduce<double>::TempStorage reduce_doubles;
  cub::WarpReduce<int>::TempStorage reduce_ints;
  cub::WarpReduce<RowSums>::TempStorage reduce_rows;
};

// A score, by its column in the part of a row that is being read.
struct ColumnScore {
  double value = -kInfinity;
  int column = kTileElements;
};

class TileScorer {
 public:
  __device__ TileScorer(LogitsStorage& shared, int start)
      : shared_(shared),
        job_(shared.job),
        reader_(shared.job),
        start_(start),
        top_k_(job_.plan.logits.top_k) {}

  __device__ __forceinline__ void Run(TileRows& out, Score* tops) {
    const int count = min(kTileElements, job_.count - start_);
    const int64_t row_length = job_.plan.logits.row_length;
    const RowCuts cuts(row_length, job_.first + start_, count);
    const int length = row_length < count ? static_cast<int>(row_length) : count;
    const bool are_short = length <= kShortRow;
    RowSums sums;
    // The head, the tail and then the inner rows. One loop, so that its code is there once.
#pragma unroll 1
    for (int row = -2; row < (are_short ? 0 : cuts.inner_rows); ++row) {
      const int end = row + 2;
      const int at = end == kHead ? 0 : end == kTail ? count - cuts.tail : cuts.head + row * length;
      const int size = end == kHead ? cuts.head : end == kTail ? cuts.tail : length;
      const Softmaxes softmaxes = ScorePart(at, size, end == kHead ? cuts.first_column : 0);
      if (row < 0) {
        if (Lane() == 0) out.ends[end] = softmaxes;
        for (int i = Lane(); i < 2 * top_k_; i += kWarp) {
          tops[TopsAt(top_k_, end, kActual) + i] = shared_.tops[i];
        }
      } else if (Lane() == 0) {
        sums = Merge(sums, JudgeRow(cuts.first_row + 1 + row, softmaxes,
                                    CompareTops(shared_.tops, shared_.tops + top_k_, top_k_)));
      }
      __syncwarp();
    }
    if (are_short) sums = ScoreShortRows(cuts, length);
    if (Lane() == 0) out.inner = sums;
  }

 private:
  // Calls visit(column, x, r), in rising order, for the part of `count` elements at `at`. It takes
  // the part's groups from `first` on, `stride` apart.
  template <class Visit>
  __device__ __forceinline__ void ForEachScore(int at, int count, int first, int stride,
                                               const Visit& visit) const {
#pragma unroll 1
    for (int column = first * kGroup - at % kGroup; column < count; column += stride * kGroup) {
      const GroupValues group = reader_.Read(start_ + at + column);
#pragma unroll
      for (int i = 0; i < kGroup; ++i) {
        const auto [x, r] = ScoresOf(job_.plan, group.At(i).whole, !group.counts(i));
        if (static_cast<unsigned>(column + i) < count) visit(column + i, x, r);
      }
    }
  }

  __device__ __forceinline__ double Sum(double value) {
    return cub::WarpReduce<double>(shared_.reduce_doubles).Sum(value);
  }

  // Every lane gets this one.
  __device__ __forceinline__ double Largest(double value) {
    value = cub::WarpReduce<double>(shared_.reduce_doubles).Reduce(value, ::cuda::maximum<>{});
    return __shfl_sync(kAllLanes, value, 0);
  }

  __device__ __forceinline__ ColumnScore Best(ColumnScore own) {
    const double value = Largest(own.value);
    const int column =
        cub::WarpReduce<int>(shared_.reduce_ints)
            .Reduce(own.value == value ? own.column : kTileElements, ::cuda::minimum<>{});
    return {value, __shfl_sync(kAllLanes, column, 0)};
  }

  // Leaves the top scores in shared memory. The result is lane 0's.
  __device__ __forceinline__ Softmaxes ScorePart(int at, int count, int64_t first_column) {
    ColumnScore own_x, own_r;
    bool is_sound = true;
    ForEachScore(at, count, Lane(), kWarp, [&](int column, double x, double r) {
      is_sound &= x < kInfinity && r < kInfinity;
      if (x > own_x.value) own_x = {x, column};
      if (r > own_r.value) own_r = {r, column};
    });
#pragma unroll 1
    for (int side = 0; side < 2; ++side) {
      FindTops(side, at, count, first_column, side == kActual ? own_x : own_r);
    }
    Softmaxes own{{shared_.tops[0].value, shared_.tops[top_k_].value}};
    ForEachScore(at, count, Lane(), kWarp,
                 [&](int /*column*/, double x, double r) { own.Add(x, r); });
    return {own.largest,
            {Sum(own.weights[kActual]), Sum(own.weights[kExpected])},
            Sum(own.gaps),
            Largest(own.lost),
            !__all_sync(kAllLanes, is_sound)};
  }

  // Each lane offers the best of its columns. The whole warp then looks for the winner's next best,
  // which takes a 32nd of a pass.
  __device__ __forceinline__ void FindTops(int side, int at, int count, int64_t first_column,
                                           ColumnScore own) {
#pragma unroll 1
    for (int place = 0; place < top_k_; ++place) {
      const ColumnScore top = Best(own);
      if (Lane() == 0) shared_.tops[side * top_k_ + place] = {top.value, first_column + top.column};
      if (top.value == -kInfinity || place + 1 == top_k_) continue;
      const int winner = (top.column + at % kGroup) / kGroup % kWarp;
      ColumnScore next;
      ForEachScore(at, count, winner + kWarp * Lane(), kWarp * kWarp,
                   [&](int column, double x, double r) {
                     const double value = side == kActual ? x : r;
                     if (value > next.value && Beats({top.value, top.column}, {value, column})) {
                       next = {value, column};
                     }
                   });
      next = Best(next);
      if (Lane() == winner) own = next;
    }
    __syncwarp();
  }

  // A row to each lane. The result is lane 0's.
  __device__ __forceinline__ RowSums ScoreShortRows(const RowCuts& cuts, int length) {
    const int step = min(kWarp, kShortElements / length);
    RowSums sums;
#pragma unroll 1
    for (int row = 0; row < cuts.inner_rows; row += step) {
      const int rows = min(step, cuts.inner_rows - row);
      ForEachScore(cuts.head + row * length, rows * length, Lane(), kWarp,
                   [&](int i, double x, double r) {
                     const int place = i % length * step + i / length;
                     shared_.scores[kActual][place] = x, shared_.scores[kExpected][place] = r;
                   });
      __syncwarp();
      if (Lane() < rows) {
        sums = Merge(sums, ScoreShortRow(cuts.first_row + 1 + row + Lane(), length, step));
      }
      __syncwarp();
    }
    return cub::WarpReduce<RowSums>(shared_.reduce_rows)
        .Reduce(sums, [](const RowSums& a, const RowSums& b) { return Merge(a, b); });
  }

  // An element's rank is the number of those that beat it.
  __device__ __forceinline__ RowSums ScoreShortRow(int64_t row, int length, int step) const {
    const double *xs = &shared_.scores[kActual][Lane()], *rs = &shared_.scores[kExpected][Lane()];
    Softmaxes softmaxes;
#pragma unroll 1
    for (int i = 0; i < length * step; i += step) {
      softmaxes.largest = {Larger(softmaxes.largest[kActual], xs[i]),
                           Larger(softmaxes.largest[kExpected], rs[i])};
      const bool is_sound = xs[i] < kInfinity && rs[i] < kInfinity;
      softmaxes.is_broken |= !is_sound;
    }
    Agreement tops;
    int listed_x = 0, listed_r = 0;
#pragma unroll 1
    for (int i = 0; i < length * step; i += step) {
      const double x = xs[i], r = rs[i];
      softmaxes.Add(x, r);
      int rank_x = 0, rank_r = 0;
      for (int j = 0; j < length * step; j += step) {
        rank_x += Beats({xs[j], j}, {x, i}), rank_r += Beats({rs[j], j}, {r, i});
      }
      const bool is_top_x = rank_x < top_k_ && x > -kInfinity;
      const bool is_top_r = rank_r < top_k_ && r > -kInfinity;
      listed_x += is_top_x, listed_r += is_top_r;
      tops.on_first |= rank_x + rank_r == 0;
      tops.shared += is_top_x && is_top_r;
    }
    tops.longer = max(listed_x, listed_r);
    return JudgeRow(row, softmaxes, tops);
  }

  LogitsStorage& shared_;
  const Job& job_;
  const GroupReader reader_;
  const int start_, top_k_;
};

__global__ void __launch_bounds__(kWarp, kWideWarpsPerSm)
    ScoreTiles(Scratch scratch, int first_tile) {
  __shared__ cub::Uninitialized<LogitsStorage> storage;
  LogitsStorage& shared = storage.Alias();
  WarpCopy(shared.job, JobOf(scratch, first_tile + static_cast<int>(blockIdx.x)));
  const Job& job = shared.job;
  const int tile = first_tile + static_cast<int>(blockIdx.x) - job.first_tile;
  auto& rows = *reinterpret_cast<TileRows*>(job.tile_results +
                                            tile * TileRows::Bytes(job.plan.logits.top_k));
  TileScorer(shared, tile * kTileElements).Run(rows, rows.tops());
}

}  // namespace

ScanKernel LogitsKernel() { return {ScoreTiles}; }

}  // namespace tensorcmp::cuda
