// Reads a pair again: all of it, a range, or single elements.
#pragma once

#include <functional>
#include <vector>

#include "core/sources/source.h"
#include "core/tensor/types.h"

namespace tensorcmp {

// An element's two values. A complex element is two points, one for each part.
struct Point {
  int64_t index = 0;
  int part = 0;
  double x = 0, r = 0;
  double grain = 0;        // The distance between the coarser side's neighbouring values, here.
  bool is_masked = false;  // Its values are then NaN.

  bool is_finite() const { return std::isfinite(x) && std::isfinite(r); }
  double size() const { return std::abs(x - r); }
};
using Points = std::vector<Point>;

// Every method reads in rising order, since some sources start over to go back.
class PairReader {
 public:
  using Sources = ByRole<std::shared_ptr<const Source>>;
  // Called between large reads. An error stops the work.
  using Pause = std::function<absl::Status()>;
  // Gets as many values of each side, with a complex element's parts one after the other. Masked
  // ones are NaN.
  using VisitValues = std::function<void(std::span<const double> x, std::span<const double> r)>;

  PairReader(Backend& backend, const Plan& plan, Dims shape, Sources sources, Pause pause);

  const Plan& plan() const { return tally_.plan(); }
  const Dims& shape() const { return shape_; }
  int64_t count() const { return count_; }
  int parts() const { return plan().types.is_complex() ? 2 : 1; }
  // Whether the grain is the same for small and large values, as for integers.
  bool has_even_grain() const;

  absl::Status ScanErrors(const ErrorScanParams& params, const VisitPiece& visit);
  // In the order given. Indices may repeat.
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

  absl::StatusOr<Range> Read(int64_t first, int64_t count, bool to_host);
  // The most elements to read at once.
  int64_t Stretch(bool to_host) const;
  void AddPoints(const Range& range, int64_t position, int64_t index, Point* out) const;

  Backend& backend_;
  Tally tally_;
  Dims shape_;
  int64_t count_;
  Sources sources_;
  Pause pause_;
  bool is_lost_ = false;
};

}  // namespace tensorcmp
