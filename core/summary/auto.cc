#include "core/summary/auto.h"

#include <algorithm>

#include "core/tensor/types.h"

namespace tensorcmp {
namespace {

// At this relative error, an output of zeros is only twice the limit.
constexpr double kMaxNoise = 0.5;
// A truncated result needs this many errors on each side of half a step.
constexpr int64_t kLeastTruncated = 16;
constexpr std::array kNarrowerPrecisions = {"f32", "tf32", "bf16", "f8e4m3fn"};

double Real(int64_t count) { return static_cast<double>(count); }

double ShareOfLimit(const v1::AutoCheck& check) { return Quotient({check.value(), check.limit()}); }

double LowestValue(DType type) {
  if (!IsFloat(type) || !Info(type).has_infinity()) return -kInfinity;
  return -HighestValue(Info(type));
}

// Returns the smallest normal number of the side that has the least range. Narrower types than 16
// bits do not count, since beside theirs most data would look like zeros.
double SmallestNormal(const OperandTypes& types, const std::optional<Precision>& precision) {
  std::optional<int> exponent;
  for (const Role side : kSides) {
    const TypeInfo& info = Info(types.of[side]);
    if (!precision || info.min_exponent == 0 || IsStoredCoarsely(types, side, *precision)) continue;
    exponent = std::max(exponent.value_or(info.min_exponent), info.min_exponent);
  }
  return std::ldexp(1, exponent.value_or(Info(DType::kF32).min_exponent));
}

// Rounding leaves no error past half a step, and noise leaves as many in each direction.
double TruncatedShare(const OneSided& errors, int64_t differing) {
  const int64_t fewer = std::min(errors.past_half, errors.all - errors.past_half);
  return fewer >= kLeastTruncated && 4 * fewer >= differing ? Real(errors.all) / Real(differing)
                                                            : 0;
}

}  // namespace

AutoSetting::AutoSetting(const OperandTypes& types, const v1::Summary& summary, ExpectedSize size)
    : shape_(summary.shape().dims().begin(), summary.shape().dims().end()) {
  const v1::Options& options = summary.options();
  if (options.has_precision()) precision_ = *ParsePrecision(options.precision());
  const double tiny = SmallestNormal(types, precision_);
  const double scale = std::min(size.rms + tiny, kLargest);
  AutoParams& p = params_;
  if (std::abs(std::ilogb(scale)) > 150) p.unit = std::ldexp(1, -std::min(std::ilogb(scale), 1022));
  p.scale = scale * p.unit, p.tiny = tiny * p.unit;
  p.least = std::max(p.tiny, 0x1p-18 * p.scale);
  p.row_floor = p.scale / 256 + p.tiny;
  p.epsilon = std::ldexp(1, precision_ ? -precision_->fraction_bits : -52);
  p.row_length = shape_.size() < 2 ? 1 : std::max<int64_t>(shape_.back(), 1);
  if (size.has_fills) p.highest_fill = kHighestFill;
  if (!types.Has(kActualScale)) p.lowest_actual = LowestValue(types.of[kActual]);
  if (!precision_) return;

  for (const Role side : kSides) {
    if (!IsStoredCoarsely(types, side, *precision_)) continue;
    ++coarse_sides_;
    if (!types.Has(ScaleOf(side))) p.coarse[side] = UlpScaleOf(types.of[side]);
  }
  const bool is_coarse = IsStoredCoarsely(types, kActual, *precision_);
  p.counts_downward = is_coarse && !IsFloat(types.of[kActual]);
  can_truncate_ = !types.is_complex() &&
                  (is_coarse || Info(types.of[kActual]).fraction_bits == precision_->fraction_bits);
}

v1::AutoFigures AutoSetting::Check(const AutoSums& sums, const std::optional<Precision>& precision,
                                   const v1::AutoFigures* good) const {
  const auto baselines = [&](v1::AutoFigure figure) {
    return good != nullptr ? CheckOf(*good, figure).value() : 0;
  };
  v1::AutoFigures figures;
  const auto add = [&](v1::AutoFigure figure, double value, double limit) -> v1::AutoCheck& {
    v1::AutoCheck& check = *figures.add_checks();
    check.set_figure(figure);
    check.set_value(std::isnan(value) ? kInfinity : value);  // Only an overflow gives a NaN.
    check.set_limit(limit);
    if (good != nullptr) check.set_baseline(baselines(figure));
    return check;
  };
  const auto locate = [](v1::AutoCheck& check, int64_t index, const Dims& shape) {
    const Dims coordinates = CoordinatesOf(index, shape);
    check.mutable_index()->Assign(coordinates.begin(), coordinates.end());
  };
  const double u = precision ? precision->unit() : 0, s = params_.scale;
  const double n = Real(std::max<int64_t>(sums.count, 1));
  const double good_noise = baselines(v1::AUTO_FIGURE_NOISE);

  // Two coarse sides may be a whole step apart here and there, but not everywhere.
  const double forgiven = std::sqrt(sums.forgiven_squares / n) / s *
                          (coarse_sides_ > 1 ? std::min(1.0, 0.5 + 2 / std::sqrt(n)) : 1);
  const double noise = std::sqrt(sums.dd / n) / s;
  const double noise_limit = std::min(std::max(2.5 * u + forgiven, 2 * good_noise), kMaxNoise);
  const double from_noise = 20 * (std::fmin(noise, noise_limit) - forgiven);
  locate(add(v1::AUTO_FIGURE_ELEMENT, sums.element.value,
             std::max({10 * u, std::min(from_noise, kMaxNoise),
                       4 * baselines(v1::AUTO_FIGURE_ELEMENT)})),
         sums.element.index, shape_);
  add(v1::AUTO_FIGURE_NOISE, noise, noise_limit);

  // Noise averages out of the slope only as far as many elements and many rows carry weight.
  const double terms = sums.rrrr > 0 ? sums.rr * sums.rr / sums.rrrr : 1;
  const double spread =
      0.25 + 2 / std::sqrt(terms) + 0.5 / std::sqrt(Real(std::max<int64_t>(sums.judged_rows, 1)));
  add(v1::AUTO_FIGURE_SLOPE, std::abs(sums.slope / n) / (s * s),
      std::max({u * (spread + (precision && precision->may_truncate ? 2 : 0)),
                2.5 * good_noise * spread, 2 * baselines(v1::AUTO_FIGURE_SLOPE)}));

  if (sums.judged_rows > 0) {
    const double g = baselines(v1::AUTO_FIGURE_ROW);
    const double limit = good_noise > u
                             ? std::max(6 * u, g < 1 ? std::min(3 * g, (1 + g) / 2) : 2 * g)
                             : std::max({0.25, 2 * u, 2 * g});
    locate(add(v1::AUTO_FIGURE_ROW, sums.row.value, limit), sums.row.index,
           Dims(shape_.begin(), shape_.end() - 1));
  }
  if (sums.sizable > 0) {
    const double g = baselines(v1::AUTO_FIGURE_LOST);
    add(v1::AUTO_FIGURE_LOST, Real(sums.lost) / Real(sums.sizable),
        (g > 0.1 ? (1 + g) / 2 : 0.25) + 1 / Real(sums.sizable));
  }
  if (can_truncate_) {
    add(v1::AUTO_FIGURE_TRUNCATED,
        std::max(TruncatedShare(sums.inward, sums.differing),
                 TruncatedShare(sums.downward, sums.differing)),
        baselines(v1::AUTO_FIGURE_TRUNCATED) > 0 ? 1 : 0.95);
  }
  figures.set_share_of_limit(ShareOfLimit(WorstCheck(figures)));
  return figures;
}

std::optional<v1::AutoFigures> AutoSetting::Judge(AutoSums sums,
                                                  const v1::AutoFigures* good) const {
  if (sums.count + sums.fills == 0) return std::nullopt;
  sums.JudgeRow(sums.head_row, sums.head);
  v1::AutoFigures figures = Check(sums, precision_, good);
  if (sums.fills > 0) figures.set_fills(sums.fills);
  if (figures.share_of_limit() <= 1 || !precision_ || good != nullptr) return figures;

  const double noise = CheckOf(figures, v1::AUTO_FIGURE_NOISE).value();
  const bool is_mostly_slope = CheckOf(figures, v1::AUTO_FIGURE_SLOPE).value() > noise / 2;
  for (const char* name : kNarrowerPrecisions) {
    const Precision narrower = *ParsePrecision(name);
    // Errors far below a precision's own, or a wrong factor, are no sign of it.
    if (narrower.fraction_bits >= precision_->fraction_bits || noise < narrower.unit() / 16 ||
        (is_mostly_slope && !narrower.may_truncate) ||
        Check(sums, narrower, nullptr).share_of_limit() > 1) {
      continue;
    }
    figures.set_explained_by(name);
    break;
  }
  return figures;
}

const v1::AutoCheck& CheckOf(const v1::AutoFigures& figures, v1::AutoFigure figure) {
  const auto found = std::ranges::find(figures.checks(), figure, &v1::AutoCheck::figure);
  return found == figures.checks().end() ? v1::AutoCheck::default_instance() : *found;
}

const v1::AutoCheck& WorstCheck(const v1::AutoFigures& figures) {
  return *std::ranges::max_element(figures.checks(), {}, ShareOfLimit);
}

}  // namespace tensorcmp
