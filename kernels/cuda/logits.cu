// The GPU's pass over rows of scores. A warp takes each tile, so a few long rows keep as many warps
// busy as many short ones do. It reads a row once to rank it and once more, from the cache, to
// weigh it. By their count, exponentials should limit the speed, so nothing is staged: that would
// only leave room for fewer warps.
#include "kernels/cuda/float_reader.cuh"
#include "kernels/cuda/group.cuh"
#include "kernels/cuda/reduction.cuh"
#include "kernels/cuda/softmax.cuh"

namespace tensorcmp::cuda {
namespace {

// Short rows are decoded into shared memory this many elements at a time.
constexpr int kShortElements = 512;

// A reader gives ScoresOf for the four elements from a multiple of four on. This one takes any
// type.
class WideScores {
 public:
  using Number = double;

  __device__ explicit WideScores(const Job& job) : plan_(job.plan), reader_(job) {}

  __device__ __forceinline__ void Read(int position, double (&x)[kGroup],
                                       double (&r)[kGroup]) const {
    const GroupValues group = reader_.Read(position);
#pragma unroll
    for (int i = 0; i < kGroup; ++i) {
      const auto scores = ScoresOf(plan_, group.At(i).whole, !group.counts(i));
      x[i] = scores[kActual], r[i] = scores[kExpected];
    }
  }

 private:
  const Plan& plan_;
  const GroupReader reader_;
};

// With this one, scores are ranked in fp32.
class NarrowScores {
 public:
  using Number = float;

  __device__ explicit NarrowScores(const Job& job) : job_(job), masker_(job) {}

  __device__ __forceinline__ void Read(int position, float (&x)[kGroup], float (&r)[kGroup]) const {
    ReadSide(kActual, position, x), ReadSide(kExpected, position, r);
    if (!may_drop_) return;
    const unsigned masked = masker_.LeftOut(position, x, r);
#pragma unroll
    for (int i = 0; i < kGroup; ++i) {
      if ((masked >> i & 1) != 0 || (job_.plan.equal_nan && isnan(x[i]) && isnan(r[i])))
        x[i] = r[i] = static_cast<float>(-kInfinity);
    }
  }

 private:
  __device__ __forceinline__ void ReadSide(Role side, int position, float (&out)[kGroup]) const {
    const DType type = job_.plan.types.of[side];
    if (position + kAheadElements < job_.count)
      Prefetch(job_.data[side] + (position + kAheadElements) * bytes_[side]);
    if (position + kGroup <= job_.count) return ReadFloats(type, job_.data[side], position, out);
#pragma unroll
    for (int i = 0; i < kGroup; ++i) {
      const ScaledValues item = ReadOne(job_, min(position + i, job_.count - 1));
      out[i] = static_cast<float>(side == kActual ? item.x : item.r);
    }
  }

  const Job& job_;
  const FloatMasker masker_;
  const int bytes_[2] = {ElementBytes(job_.plan.types.of[kActual]),
                         ElementBytes(job_.plan.types.of[kExpected])};
  const bool may_drop_ = job_.plan.is_masked || job_.plan.equal_nan;
};

template <class Number>
struct LogitsStorage {
  Job job;
  Number scores[2][kShortElements];  // Column by column, so that the lanes read adjacent banks.
  Score tops[2 * kMaxTopK];          // Actual's, then expected's.
  PairExponential exponential;
};

template <class Reader>
class TileScorer {
 public:
  using Number = typename Reader::Number;

  __device__ TileScorer(LogitsStorage<Number>& shared, int start)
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
    if constexpr (kSoftmaxesUsePairs<Number>) shared_.exponential.Prepare();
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
  static constexpr Number kNoScore = -kInfinity;

  // A score, by its column in the part of a row that is being read.
  struct ColumnScore {
    Number value = kNoScore;
    int column = kTileElements;

    __device__ __forceinline__ bool Beats(const ColumnScore& other) const {
      return value > other.value || (value == other.value && column < other.column);
    }
  };

  __device__ __forceinline__ static bool IsSound(Number x, Number r) {
    return x < -kNoScore && r < -kNoScore;
  }

  // Calls visit(column, x, r), in rising order, for the part of `count` elements at `at`. It takes
  // the part's groups from `first` on, `stride` apart. A group's elements outside the part come
  // as minus infinity.
  template <class Visit>
  __device__ __forceinline__ void ForEachScore(int at, int count, int first, int stride,
                                               const Visit& visit) const {
#pragma unroll 1
    for (int column = first * kGroup - at % kGroup; column < count; column += stride * kGroup) {
      Number x[kGroup], r[kGroup];
      reader_.Read(start_ + at + column, x, r);
      if (column < 0 || column + kGroup > count) {
#pragma unroll
        for (int i = 0; i < kGroup; ++i) {
          if (static_cast<unsigned>(column + i) >= count) x[i] = r[i] = kNoScore;
        }
      }
#pragma unroll
      for (int i = 0; i < kGroup; ++i) visit(column + i, x[i], r[i]);
    }
  }

  __device__ __forceinline__ ColumnScore Best(ColumnScore own) {
    const Number value = WarpLargest(own.value);
    return {value, -WarpLargest(own.value == value ? -own.column : -kTileElements)};
  }

  // Leaves the top scores in shared memory. The result is lane 0's.
  __device__ __forceinline__ Softmaxes ScorePart(int at, int count, int64_t first_column) {
    ColumnScore own_x, own_r;
    bool is_sound = true;
    ForEachScore(at, count, Lane(), kWarp, [&](int column, Number x, Number r) {
      is_sound &= IsSound(x, r);
      if (x > own_x.value) own_x = {x, column};
      if (r > own_r.value) own_r = {r, column};
    });
#pragma unroll 1
    for (int side = 0; side < 2; ++side) {
      FindTops(side, at, count, first_column, side == kActual ? own_x : own_r);
    }
    const Softmaxes own =
        SumSoftmaxes<Number>(shared_.exponential, shared_.tops[0].value, shared_.tops[top_k_].value,
                             [&](const auto& add) {
                               ForEachScore(at, count, Lane(), kWarp,
                                            [&](int /*column*/, Number x, Number r) { add(x, r); });
                             });
    return {own.largest,
            {WarpSum(own.weights[kActual]), WarpSum(own.weights[kExpected])},
            WarpSum(own.gaps),
            WarpLargest(own.lost),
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
      if (top.value == kNoScore || place + 1 == top_k_) continue;
      const int winner = (top.column + at % kGroup) / kGroup % kWarp;
      ColumnScore next;
      ForEachScore(at, count, winner + kWarp * Lane(), kWarp * kWarp,
                   [&](int column, Number x, Number r) {
                     const Number value = side == kActual ? x : r;
                     if (value > next.value && top.Beats({value, column})) {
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
                   [&](int i, Number x, Number r) {
                     if (static_cast<unsigned>(i) >= rows * length) return;
                     const int place = i % length * step + i / length;
                     shared_.scores[kActual][place] = x, shared_.scores[kExpected][place] = r;
                   });
      __syncwarp();
      if (Lane() < rows) {
        sums = Merge(sums, ScoreShortRow(cuts.first_row + 1 + row + Lane(), length, step));
      }
      __syncwarp();
    }
    return WarpMerge(sums);
  }

  // An element's rank is the number of those that beat it.
  __device__ __forceinline__ RowSums ScoreShortRow(int64_t row, int length, int step) const {
    const Number *xs = &shared_.scores[kActual][Lane()], *rs = &shared_.scores[kExpected][Lane()];
    Number largest_x = kNoScore, largest_r = kNoScore;
    bool is_sound = true;
#pragma unroll 1
    for (int i = 0; i < length * step; i += step) {
      largest_x = fmax(largest_x, xs[i]), largest_r = fmax(largest_r, rs[i]);
      is_sound &= IsSound(xs[i], rs[i]);
    }
    Softmaxes softmaxes =
        SumSoftmaxes(shared_.exponential, largest_x, largest_r, [&](const auto& add) {
#pragma unroll 1
          for (int i = 0; i < length * step; i += step) add(xs[i], rs[i]);
        });
    softmaxes.is_broken = !is_sound;
    Agreement tops;
    int listed_x = 0, listed_r = 0;
#pragma unroll 1
    for (int i = 0; i < length * step; i += step) {
      const Number x = xs[i], r = rs[i];
      int rank_x = 0, rank_r = 0;
#pragma unroll 1
      for (int j = 0; j < i; j += step) rank_x += xs[j] >= x, rank_r += rs[j] >= r;
#pragma unroll 1
      for (int j = i + step; j < length * step; j += step) rank_x += xs[j] > x, rank_r += rs[j] > r;
      const bool is_top_x = rank_x < top_k_ && x > kNoScore;
      const bool is_top_r = rank_r < top_k_ && r > kNoScore;
      listed_x += is_top_x, listed_r += is_top_r;
      tops.on_first |= rank_x + rank_r == 0;
      tops.shared += is_top_x && is_top_r;
    }
    tops.longer = max(listed_x, listed_r);
    return JudgeRow(row, softmaxes, tops);
  }

  LogitsStorage<Number>& shared_;
  const Job& job_;
  const Reader reader_;
  const int start_, top_k_;
};

template <class Reader>
__global__ void __launch_bounds__(kWarp, kWideWarpsPerSm)
    ScoreTiles(Scratch scratch, int first_tile) {
  __shared__ cub::Uninitialized<LogitsStorage<typename Reader::Number>> storage;
  auto& shared = storage.Alias();
  const Job& job = shared.job;
  const int tile = FindTile(scratch, first_tile, shared.job);
  auto& rows = *reinterpret_cast<TileRows*>(job.tile_results +
                                            tile * TileRows::Bytes(job.plan.logits.top_k));
  TileScorer<Reader>(shared, tile * kTileElements).Run(rows, rows.tops());
}

}  // namespace

ScanKernel LogitsKernel(const Plan& plan) {
  return {HasNarrowFloats(plan) ? ScoreTiles<NarrowScores> : ScoreTiles<WideScores>};
}

}  // namespace tensorcmp::cuda
