// Detects causes that move expected's values by a rule: shifts, reversals, layouts and strides.
#include <numeric>
#include <set>

#include "base/text.h"
#include "core/explain/fit.h"

namespace tensorcmp {
namespace {

using absl::StrCat;

constexpr int64_t kMaxFlatShift = 32, kMaxAxisShift = 16;
constexpr int64_t kMaxPadding = 256;
constexpr size_t kMaxStrideAxes = 3;
// If more axes than this are longer than 1, only swaps of two axes are tried.
constexpr size_t kMaxFreeAxes = 5;
// Every move is tried on the first few probes, and the best on all.
constexpr size_t kFirstProbes = 4, kProbes = 32, kFinalists = 6;

struct Move {
  enum Kind : uint8_t {
    kAlongAxis,
    kFlat,
    kReversed,
    kStored,
    kRead,
    kWrittenByStride,
    kReadByStride
  } kind;
  size_t axis = 0;
  int64_t shift = 0;
  Dims order;  // This permutes the axes.
  // The stride `right` was taken for `wrong`, within each stretch of `stretch` elements.
  int64_t right = 0, wrong = 0, stretch = 0;

  bool is_stride() const { return stretch > 0; }
};

Dims Reordered(const Dims& dims, const Dims& order) {
  Dims out(dims.size());
  for (size_t axis = 0; axis < dims.size(); ++axis) out[axis] = dims[order[axis]];
  return out;
}

// Returns the index in expected that the value at this index of actual would have come from. It is
// -1 if the value would have come from outside expected, or not have been written.
int64_t SourceIndex(const Move& move, int64_t index, const Dims& shape) {
  if (move.is_stride()) {
    const bool is_read = move.kind == Move::kReadByStride;
    const int64_t own = is_read ? move.right : move.wrong, at = index % move.stretch;
    const int64_t row = at / own, column = at % own, other = is_read ? move.wrong : move.right;
    if (column >= move.right || row > (CountOf(shape) - 1) / other) return -1;
    const int64_t source = index - at + row * other + column;
    return source < CountOf(shape) ? source : -1;
  }
  const auto wrapped = [](int64_t at, int64_t size) { return (at % size + size) % size; };
  if (move.kind == Move::kFlat) return wrapped(index - move.shift, CountOf(shape));
  if (move.kind == Move::kStored) {
    const Dims stored = CoordinatesOf(index, Reordered(shape, move.order));
    Dims at(shape.size());
    for (size_t axis = 0; axis < shape.size(); ++axis) at[move.order[axis]] = stored[axis];
    return FlatIndexOf(at, shape);
  }
  Dims at = CoordinatesOf(index, shape);
  if (move.kind == Move::kRead) {
    return FlatIndexOf(Reordered(at, move.order), Reordered(shape, move.order));
  }
  const int64_t size = shape[move.axis];
  int64_t& along = at[move.axis];
  along = move.kind == Move::kReversed ? size - 1 - along : wrapped(along - move.shift, size);
  return FlatIndexOf(at, shape);
}

std::vector<Dims> AxisOrders(const Dims& shape) {
  Dims same(shape.size()), free;
  std::iota(same.begin(), same.end(), 0);
  std::ranges::copy_if(same, std::back_inserter(free), [&](int64_t a) { return shape[a] > 1; });
  std::vector<Dims> orders;
  for (size_t a = 0; a < free.size(); ++a) {
    for (size_t b = a + 1; b < free.size(); ++b) {
      Dims& order = orders.emplace_back(same);
      std::swap(order[free[a]], order[free[b]]);
    }
  }
  if (free.size() > kMaxFreeAxes) return orders;
  for (Dims mixed = free; std::ranges::next_permutation(mixed).found;) {
    Dims order = same;
    for (size_t i = 0; i < free.size(); ++i) order[free[i]] = mixed[i];
    if (std::ranges::count(orders, order) == 0) orders.push_back(order);
  }
  return orders;
}

// Returns the strides that one of `right` elements is often mistaken for: a little more or less,
// padded, doubled, halved, or another axis's size.
std::set<int64_t> LikelyStrides(int64_t right, const Dims& shape) {
  std::set<int64_t> strides = {2 * right, 3 * right, 4 * right, right / 2};
  strides.insert(shape.begin(), shape.end());
  for (int64_t size = 1; size <= kMaxPadding && right > 1; size += size < 4 ? 1 : size) {
    strides.insert({right + size, right - size, (right + size - 1) / size * size});
  }
  std::erase_if(strides, [&](int64_t stride) { return stride < 1 || stride == right; });
  return strides;
}

void AddStrideMoves(const Dims& shape, std::vector<Move>& moves) {
  int64_t right = 1;
  for (size_t axis = shape.size(), tried = 0; axis-- > 0 && tried < kMaxStrideAxes;
       right *= shape[axis]) {
    if (shape[axis] == 1) continue;
    ++tried;
    for (const int64_t stretch : std::set{right * shape[axis], CountOf(shape)}) {
      for (const int64_t wrong : LikelyStrides(right, shape)) {
        for (const Move::Kind kind : {Move::kReadByStride, Move::kWrittenByStride}) {
          moves.push_back({kind, axis, 0, {}, right, wrong, stretch});
        }
      }
    }
  }
}

// Lists the simplest moves first, since the first wins a tie.
std::vector<Move> CandidateMoves(const Dims& shape) {
  std::vector<Move> moves;
  const std::vector<Dims> orders = AxisOrders(shape);
  for (const Move::Kind kind : {Move::kStored, Move::kRead}) {
    for (const Dims& order : orders) moves.push_back({.kind = kind, .order = order});
  }
  for (int64_t size = 1; size <= kMaxFlatShift; ++size) {
    for (const int64_t shift : {size, -size}) {
      for (size_t axis = 0; axis < shape.size() && size <= kMaxAxisShift; ++axis) {
        if (2 * size <= shape[axis]) moves.push_back({Move::kAlongAxis, axis, shift});
      }
      if (2 * size <= CountOf(shape)) moves.push_back({Move::kFlat, 0, shift});
    }
  }
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 2) moves.push_back({Move::kReversed, axis});
  }
  AddStrideMoves(shape, moves);
  return moves;
}

v1::Finding DescribeMove(const Move& move, const Evidence& evidence, const Group& group,
                         const std::string& grounds) {
  const Dims& shape = evidence.reader.shape();
  const bool is_shift = move.kind == Move::kAlongAxis || move.kind == Move::kFlat;
  Dims axes;
  for (int64_t axis = 0; axis < std::ssize(move.order); ++axis) {
    if (move.order[axis] != axis) axes.push_back(axis);
  }
  if (move.kind == Move::kAlongAxis || move.kind == Move::kReversed || move.is_stride()) {
    axes = {static_cast<int64_t>(move.axis)};
  }
  std::string claim;
  if (is_shift) {
    claim = StrCat("Shifted: expected's values come ", std::abs(move.shift),
                   move.shift > 0 ? " later" : " earlier",
                   axes.empty() ? " in row-major order" : StrCat(" along axis ", move.axis));
  } else if (move.is_stride()) {
    claim = StrCat("Wrong stride: axis ", move.axis, " was ",
                   move.kind == Move::kReadByStride ? "read" : "written", " with a stride of ",
                   move.wrong, " elements instead of ", move.right);
  } else if (move.kind == Move::kReversed) {
    claim = StrCat("Another order: axis ", move.axis, " is reversed");
  } else {
    claim = axes.size() == 2
                ? StrCat("Another order: axes ", axes[0], " and ", axes[1], " are swapped")
                : "Another order: the axes are in the order " + DimsText(move.order);
    if (const Dims other = Reordered(shape, move.order); other != shape) {
      absl::StrAppend(&claim, ", as if ", move.kind == Move::kStored ? "actual" : "expected",
                      " were laid out as ", DimsText(other));
    }
  }
  v1::Finding finding = MakeFinding(is_shift           ? v1::CAUSE_SHIFTED
                                    : move.is_stride() ? v1::CAUSE_WRONG_STRIDE
                                                       : v1::CAUSE_PERMUTED,
                                    claim, evidence, group, grounds);
  if (is_shift) finding.set_value(static_cast<double>(move.shift));
  if (move.is_stride()) finding.set_value(static_cast<double>(move.wrong));
  finding.mutable_axes()->Assign(axes.begin(), axes.end());
  return finding;
}

struct Trial {
  const Move* move;
  Numbers found;  // Holds the values of the probes that the move explains.
  double bits = 0, residual = 0;
  size_t tried = 0;  // The move predicts the values of this many probes.
};

class Prober {
 public:
  Prober(const Evidence& evidence, const Group& group)
      : evidence_(evidence), fitter_(evidence, group.points) {
    // The smallest errors are skipped, since they may be noise.
    const double least = Quantile(MapPoints(group.points, &Point::size), 0.7) / 4;
    for (const Point& p : group.points) {
      if (probes_.size() < kProbes && p.size() > std::max(least, 0.75 * p.grain))
        probes_.push_back(p);
    }
  }

  size_t size() const { return probes_.size(); }

  // Tries each move on the first `count` probes, and puts the best first.
  absl::Status Try(std::vector<Trial>& trials, size_t count) const {
    std::vector<int64_t> origins;
    for (const Trial& trial : trials) {
      for (size_t i = 0; i < count; ++i) {
        origins.push_back(SourceIndex(*trial.move, probes_[i].index, evidence_.reader.shape()));
      }
    }
    std::vector<int64_t> inside = origins;
    std::erase(inside, -1);
    TENSORCMP_ASSIGN_OR_RETURN(const Points there, evidence_.reader.PointsAt(inside));
    for (size_t next = 0, origin = 0; Trial& trial : trials) {
      trial = {trial.move};
      for (size_t i = 0; i < count; ++i) {
        if (origins[origin++] < 0) continue;
        ++trial.tried;
        const Point& probe = probes_[i];
        const double guess = there[next++ * evidence_.reader.parts() + probe.part].r;
        const double left = std::abs(probe.x - guess);
        if (!(left <= fitter_.Slack(probe, guess))) continue;
        trial.found.push_back(probe.x);
        trial.residual += left / probe.size();
        if (count > kFirstProbes || count == size()) trial.bits += SurpriseBits(probe, left);
      }
    }
    std::ranges::stable_sort(trials, {}, [](const Trial& trial) {
      return std::tuple(trial.tried - trial.found.size() > trial.found.size(),
                        -std::ssize(trial.found), trial.residual);
    });
    return absl::OkStatus();
  }

 private:
  // Returns -log2 of the chance that a random value of expected would be as near.
  double SurpriseBits(const Point& probe, double left) const {
    const Points& all = evidence_.background;
    const int64_t near = std::ranges::count_if(all, [&](const Point& other) {
      return std::abs(other.r - probe.x) <= std::max(2 * left, probe.grain / 2);
    });
    return -std::log2(ShareOf(std::max<int64_t>(near, 1), std::ssize(all)));
  }

  const Evidence& evidence_;
  Fitter fitter_;
  Points probes_;
};

}  // namespace

absl::StatusOr<MaybeFinding> FindMovement(const Evidence& evidence, const Group& group) {
  const Prober prober(evidence, group);
  if (prober.size() < kFirstProbes) return std::nullopt;
  const std::vector<Move> moves = CandidateMoves(evidence.reader.shape());
  std::vector<Trial> trials;
  trials.reserve(moves.size());
  for (const Move& move : moves) trials.push_back({&move});
  TENSORCMP_RETURN_IF_ERROR(prober.Try(trials, kFirstProbes));
  std::erase_if(trials, [](const Trial& trial) {
    return trial.found.empty() || 2 * trial.found.size() < trial.tried;
  });
  if (trials.empty()) return std::nullopt;
  trials.resize(std::min(trials.size(), kFinalists));
  std::ranges::sort(trials, {}, &Trial::move);
  TENSORCMP_RETURN_IF_ERROR(prober.Try(trials, prober.size()));
  const Trial& best = trials.front();
  if (10 * best.found.size() < 7 * best.tried || 4 * best.tried < prober.size() || best.bits < 22 ||
      CountDistinct(best.found) < 2) {
    return std::nullopt;
  }
  return DescribeMove(*best.move, evidence, group,
                      StrCat("that finds the values of ", best.found.size(), " of ", best.tried,
                             " wrong elements tried"));
}

}  // namespace tensorcmp
