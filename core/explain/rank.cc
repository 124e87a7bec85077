// Detects a matrix product that has dropped k of its terms. Its error is then the product of k
// columns and k rows of its inputs, and so has the rank k, whatever those inputs hold.
#include <numeric>

#include "base/text.h"
#include "core/explain/causes.h"
#include "core/explain/statistics.h"

namespace tensorcmp {
namespace {

constexpr int64_t kLeastSide = 12, kMostSide = 160;
// A rank explains the errors if it leaves this share of them, and far more of expected.
constexpr double kLeftOfErrors = 0.01, kLeastContrast = 20;

using Rows = std::vector<Numbers>;

double Dot(const Numbers& a, const Numbers& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

Numbers SquaresByRow(const Rows& rows) {
  Numbers squares;
  for (const Numbers& row : rows) squares.push_back(Dot(row, row));
  return squares;
}

Rows Transposed(const Rows& rows) {
  Rows columns(rows[0].size(), Numbers(rows.size()));
  for (size_t i = 0; i < rows.size(); ++i) {
    for (size_t j = 0; j < columns.size(); ++j) columns[j][i] = rows[i][j];
  }
  return columns;
}

// A few wrong rows or columns have a low rank too.
bool IsDense(const Rows& rows) {
  const Numbers squares = SquaresByRow(rows);
  const double mean =
      std::reduce(squares.begin(), squares.end()) / static_cast<double>(rows.size());
  return Median(squares) > mean / 8 && Quantile(squares, 0.25) > mean / 100;
}

// A wrong bias has the rank 1, so the means of the rows and the columns are taken out. Each row
// then gets the length 1, so that no large one outweighs the rest.
Rows Standardized(Rows rows) {
  for (int turn = 0; turn < 2; ++turn) {
    rows = Transposed(rows);
    for (Numbers& row : rows) {
      const double mean = std::reduce(row.begin(), row.end()) / static_cast<double>(row.size());
      for (double& value : row) value -= mean;
    }
  }
  for (Numbers& row : rows) {
    const double length = std::sqrt(Dot(row, row));
    for (double& value : row) value = length > 0 ? value / length : 0;
  }
  return rows;
}

// Takes the longest row out of all the others, `steps` times. Returns what is left after each step,
// as a share of what noise would have left.
Numbers SharesLeft(Rows rows, size_t steps) {
  const auto height = static_cast<double>(rows.size()), width = static_cast<double>(rows[0].size());
  Numbers shares, squares = SquaresByRow(rows);
  for (double step = 1; shares.size() < steps; ++step) {
    const Numbers pivot = rows[std::ranges::max_element(squares) - squares.begin()];
    const double square = std::max(Dot(pivot, pivot), 1e-300);
    for (Numbers& row : rows) {
      const double factor = Dot(row, pivot) / square;
      for (size_t j = 0; j < row.size(); ++j) row[j] -= factor * pivot[j];
    }
    squares = SquaresByRow(rows);
    shares.push_back(std::reduce(squares.begin(), squares.end()) * width / (height - step) /
                     (width - step));
  }
  return shares;
}

}  // namespace

absl::StatusOr<MaybeFinding> FindLowRank(const Evidence& evidence, const Group& group) {
  const Dims& shape = evidence.reader.shape();
  if (shape.size() < 2 || evidence.reader.parts() > 1) return std::nullopt;
  const int64_t height = std::min(group.box.Length(shape.size() - 2), kMostSide);
  const int64_t width = std::min(group.box.Length(shape.size() - 1), kMostSide);
  if (std::min(height, width) < kLeastSide) return std::nullopt;
  std::vector<int64_t> indices(height * width, FlatIndexOf(group.box.first, shape));
  for (int64_t i = 0; i < height * width; ++i) indices[i] += i / width * shape.back() + i % width;
  TENSORCMP_ASSIGN_OR_RETURN(const Points points, evidence.reader.PointsAt(indices));
  if (!std::ranges::all_of(points, &Point::is_finite)) return std::nullopt;

  Rows errors(height), expected(height);
  for (int64_t i = 0; i < height * width; ++i) {
    errors[i / width].push_back(points[i].x - points[i].r);
    expected[i / width].push_back(points[i].r);
  }
  if (!IsDense(errors) || !IsDense(Transposed(errors))) return std::nullopt;
  // Reversing an axis gives errors of half the full rank, so the search stops short of that.
  const Numbers left = SharesLeft(Standardized(errors), 2 * std::min(height, width) / 5);
  const auto found = std::ranges::find_if(left, [](double share) { return share < kLeftOfErrors; });
  if (found == left.end()) return std::nullopt;
  const size_t rank = found - left.begin() + 1;
  if (!(SharesLeft(Standardized(expected), rank).back() > kLeastContrast * kLeftOfErrors)) {
    return std::nullopt;
  }
  return MakeFinding(
      v1::CAUSE_DROPPED_TERMS,
      absl::StrCat("Dropped terms, as when a sum's last block is left out: about ", rank,
                   " of each sum's products ", rank == 1 ? "is" : "are", " missing or wrong"),
      evidence, group,
      absl::StrCat("the errors of ", height, " by ", width, " elements have that rank"));
}

}  // namespace tensorcmp
