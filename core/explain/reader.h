// A diagnosis reads its pair again: all of it, a range, or single elements.
#pragma once

#include <functional>
#include <vector>

#include "absl/functional/function_ref.h"
#include "core/pass/batch.h"
#include "core/pass/open_pair.h"

namespace tensorcmp {

// A point holds an element's two values. A complex element is two points, one for each part.
struct Point {
  int64_t index = 0;
  int part = 0;
  double x = 0, r = 0;
  double grain = 0;        // The coarser side's neighbouring values are this far apart here.
  bool is_masked = false;  // Its values are then NaN.

  bool is_finite() const { return std::isfinite(x) && std::isfinite(r); }
  double size() const { return std::abs(x - r); }
};
using Points = std::vector<Point>;

// Every method reads in rising order, since some sources start over to go back.
class PairReader {
 public:
  // It is called between large reads. An error stops the work.
  using Pause = std::function<absl::Status()>;
  // It gets as many values of each side, with a complex element's parts one after the other. Masked
  // ones are NaN.
  using VisitValues = std::function<void(std::span<const double> x, std::span<const double> r)>;

  // The pair has no streamed operand, and outlives the reader.
  PairReader(Backend& backend, const OpenPair& pair, Pause pause)
      : backend_(backend), pair_(pair), pause_(std::move(pause)) {}

  const Plan& plan() const { return pair_.plan.plan; }
  const Dims& shape() const { return pair_.operands[kExpected]->shape; }
  int64_t count() const { return pair_.element_count; }
  int parts() const { return plan().types.is_complex() ? 2 : 1; }
  // Integers have the same grain for small and large values.
  bool has_even_grain() const;

  // Reads the whole pair, and runs what `queue` adds to each span's batch. The results of a tile
  // take `tile_bytes` until then.
  absl::Status ForEachSpan(int64_t tile_bytes, absl::FunctionRef<void(Span, Batch&)> queue);
  // Runs a reduction over the whole pair.
  absl::Status Reduce(Tally& tally);
  // Returns the points in the order given. Indices may repeat.
  absl::StatusOr<Points> PointsAt(const std::vector<int64_t>& indices);
  // Visits at least the elements `first` to `last`, in any order and on several threads at once.
  absl::Status ForEachRun(int64_t first, int64_t last, const VisitValues& visit);

  // Notes that an error is the operands' fault, and returns it.
  absl::Status Lose(absl::Status cause);
  bool is_lost() const { return is_lost_; }

 private:
  struct Range {
    ByRole<const std::byte*> data{};
    ByRole<Lease> leases;
  };

  // For each operand that lies on a GPU, this has the stored elements of some points.
  using Picked = ByRole<std::vector<std::byte>>;

  // An operand that has been picked gets room for the range, and no values.
  absl::StatusOr<Range> ReadToHost(int64_t first, int64_t count, const Picked& picked = {});
  absl::StatusOr<Picked> Pick(const std::vector<int64_t>& indices);
  int64_t MaxHostCount() const;
  void AddPoints(const Range& range, int64_t position, int64_t index, Point* out) const;

  Backend& backend_;
  const OpenPair& pair_;
  Pause pause_;
  bool is_lost_ = false;
};

}  // namespace tensorcmp
