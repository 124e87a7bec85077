#include "tests/core/model.h"

#include <cfloat>
#include <map>
#include <set>

#include "absl/numeric/int128.h"
#include "core/options/options.h"
#include "core/summary/figures.h"
#include "core/tensor/roles.h"
#include "kernels/element/encode.h"

namespace tensorcmp {
namespace {

using Wide = long double;
using std::abs;
using std::isfinite;
using std::isinf;
using std::isnan;

absl::int128 Integer(DType type, uint64_t bits) {
  const TypeInfo& info = Info(type);
  if (info.kind == Kind::kBool) return bits != 0;
  if (info.code_bits == 4) bits %= 16;
  const bool negative = info.kind == Kind::kSigned && bits >> (info.code_bits - 1) != 0;
  return absl::int128{bits} - (negative ? absl::int128{1} << info.code_bits : 0);
}

// A long double holds 64 bits, so only the 65th needs care: it is folded into the last.
double RoundOnce(absl::int128 value) {
  const absl::int128 size = value < 0 ? -value : value;
  const bool is_long = (size >> 64) != 0;
  const auto kept = static_cast<uint64_t>(is_long ? (size >> 1) | (size & 1) : size);
  return static_cast<double>(kept) * (is_long ? 2 : 1) * (value < 0 ? -1 : 1);
}

double UlpIn(const TypeInfo& info, double value) {
  return std::ldexp(1, std::max(std::ilogb(value), info.min_exponent) - info.fraction_bits);
}

double Divide(double top, double bottom) { return top == 0 || isinf(bottom) ? 0 : top / bottom; }

double Rounded(DType type, double value) {
  return ModelValue(type, RoundToFloat(type, static_cast<float>(value)));
}

using Pair = ModelPair;

struct Verdict {
  bool matches;
  std::optional<double> worst;
  double term = 0;
  bool unchecked = false;
};

Dims Grid(const Dims& shape, const Dims& block) {
  Dims grid;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    grid.push_back((shape[axis] + block[axis] - 1) / block[axis]);
  }
  return grid;
}

double Modulus(double real, double imaginary) {
  if (isnan(real) || isnan(imaginary)) return std::nan("");
  if (isinf(real) || isinf(imaginary) || (real == 0 && imaginary == 0))
    return abs(real) + abs(imaginary);
  const int exponent = std::ilogb(std::max(abs(real), abs(imaginary)));
  const double a = std::ldexp(real, -exponent), b = std::ldexp(imaginary, -exponent);
  return std::ldexp(std::sqrt(a * a + b * b), exponent);
}

Pair ComplexPairAt(const Operands& operands, int64_t i) {
  Pair p{.same_bits = true};
  for (const int part : {0, 1}) {
    const auto value = [&](const Data& data) {
      if (!IsComplex(data.type)) return part == 0 ? ModelValue(data.type, data.Bits(i)) : 0;
      return ModelValue(data.type == DType::kC64 ? DType::kF32 : DType::kF64, data.Bits(i, part));
    };
    const double x = value(operands.actual), r = value(operands.expected);
    p.parts.push_back({x, r, x - r});
    p.same_bits &= operands.actual.type == operands.expected.type &&
                   operands.actual.Bits(i, part) == operands.expected.Bits(i, part);
  }
  const auto size = [&](int which) {
    const double real = p.parts[0][which], imaginary = p.parts[1][which];
    const bool is_capped = which < 2 && isfinite(real) && isfinite(imaginary);
    return std::min(Modulus(real, imaginary), is_capped ? DBL_MAX : kInfinity);
  };
  p.x = size(0), p.r = size(1), p.d = size(2);
  return p;
}

double LargestOf(DType type) {
  static std::map<DType, double> known;
  double& largest = known[type];
  if (largest > 0) return largest;
  for (uint64_t code = 0; code < 256; ++code) {
    if (isfinite(ModelValue(type, code))) largest = std::max(largest, ModelValue(type, code));
  }
  return largest;
}

Pair ScaledPairAt(const Operands& operands, int64_t i) {
  double units[2], scales[2] = {1, 1};
  const std::array sides = {&operands.actual, &operands.expected};
  for (const Role side : kSides) {
    units[side] = ModelValue(sides[side]->type, sides[side]->Bits(i));
    if (!operands.scales[side]) continue;
    const Scales& own = *operands.scales[side];
    const Dims grid = Grid(operands.shape, own.block);
    int64_t at = 0, stride = 1, rest = i;
    for (size_t axis = grid.size(); axis-- > 0;
         stride *= grid[axis], rest /= operands.shape[axis]) {
      at += rest % operands.shape[axis] / own.block[axis] * stride;
    }
    if (const auto& zero = own.zero_point) {
      units[side] -= ModelValue(zero->type, zero->Bits(zero->size() == 1 ? 0 : at));
    }
    scales[side] = ModelValue(own.scale.type, own.scale.Bits(at)) * own.global_scale;
  }
  Pair p{.x = units[0] * scales[0], .r = units[1] * scales[1], .step = 0};
  p.d = scales[0] == scales[1] ? (units[0] - units[1]) * scales[0] : p.x - p.r;
  p.same_bits = BitCast<uint64_t>(p.x) == BitCast<uint64_t>(p.r);
  for (const Role side : kSides) {
    if (!operands.scales[side] || !p.finite() || scales[side] == 0) continue;
    const DType type = sides[side]->type;
    const double spacing =
        IsFloat(type) ? UlpIn(Info(type), std::min(abs(p.r / scales[side]), LargestOf(type))) : 1;
    p.step = std::max(*p.step, abs(scales[side]) * spacing);
  }
  return p;
}

Pair PairAt(const Operands& operands, int64_t i) {
  const DType actual = operands.actual.type, expected = operands.expected.type;
  if (IsComplex(actual) || IsComplex(expected)) return ComplexPairAt(operands, i);
  if (operands.scales[kActual] || operands.scales[kExpected]) return ScaledPairAt(operands, i);
  const uint64_t x_bits = operands.actual.Bits(i), r_bits = operands.expected.Bits(i);
  Pair p{ModelValue(actual, x_bits), ModelValue(expected, r_bits), 0, 0, 0, x_bits == r_bits};
  if (Info(actual).code_bits < 8) p.same_bits = BitCast<uint64_t>(p.x) == BitCast<uint64_t>(p.r);
  if (operands.bound) p.b = ModelValue(operands.bound->type, operands.bound->Bits(i));
  if (!IsFloat(actual) && !IsFloat(expected)) {
    p.d = RoundOnce(Integer(actual, x_bits) - Integer(expected, r_bits));
    p.ulp = 1;
    return p;
  }
  p.d = p.x - p.r;
  const auto precision = [](DType type) { return IsFloat(type) ? Info(type).fraction_bits : 99; };
  if (p.finite())
    p.ulp = UlpIn(Info(precision(actual) < precision(expected) ? actual : expected), p.r);
  return p;
}

Verdict JudgeDot(const v1::Options& o, DType actual, const Pair& p) {
  const TypeInfo& accumulator = Info(FromWire(o.accumulator()));
  const bool newer = o.edition() == v1::EDITION_1_0;
  const double limit = static_cast<double>(o.ks()) * (newer ? 2 : 1);
  const double half = std::ldexp(1, -1 - accumulator.fraction_bits);
  const auto without_number = [](bool matches, bool unchecked = false) {
    return Verdict{matches, matches ? 0 : kInfinity, 0, unchecked};
  };
  if (newer && isnan(p.r)) return without_number(isnan(p.x));
  if ((newer && isnan(p.b)) ||
      isinf(Rounded(accumulator.type, newer ? p.b * (1 + limit * half) : p.b))) {
    const bool fits = actual == DType::kF8e4m3fn ? abs(static_cast<float>(p.r)) <= 464
                                                 : isfinite(Rounded(actual, p.r));
    return without_number(o.has_data_set() || isfinite(p.x) || !fits, true);
  }
  if (p.b == 0) return without_number(p.x == 0 && p.r == 0);
  if (isnan(p.b) || isnan(p.x)) return without_number(false);
  const double unit = std::max(p.b * half, std::ldexp(1, accumulator.min_exponent));
  double d = p.d;
  if (accumulator.fraction_bits > Info(actual).fraction_bits) {
    if (isinf(p.x))
      return without_number(Rounded(actual, p.r + std::copysign(limit * unit, p.x)) == p.x);
    const double shift = UlpIn(Info(actual), p.x) / 2;
    d = abs(d) <= shift ? 0 : d - std::copysign(shift, d);
  }
  const double e = d / unit;
  return {abs(e) <= limit, isnan(e) ? kInfinity : abs(e) / limit, e};
}

Verdict JudgeNnfwPair(const v1::Options& o, const Pair& p) {
  const auto x = static_cast<float>(p.x), r = static_cast<float>(p.r);
  if (!isfinite(x) || !isfinite(r)) return {x == r || (isnan(x) && isnan(r))};
  const float scale = std::max(abs(x), abs(r)) * 0x1p-23F;
  return {abs(x - r) <= 0.001F || abs(x - r) <= scale * static_cast<float>(o.nnfw_tolerance())};
}

Verdict JudgePair(const v1::Options& o, const Operands& operands, const Pair& p) {
  const v1::Rule rule = o.rule();
  const double size = abs(p.d), r = abs(p.r);
  if (rule == v1::RULE_DOT_PRODUCT) return JudgeDot(o, operands.actual.type, p);
  if (rule == v1::RULE_BITWISE) return {p.same_bits};
  if (rule == v1::RULE_NNFW &&
      (IsFloat(operands.actual.type) || IsFloat(operands.expected.type) || p.step)) {
    return JudgeNnfwPair(o, p);
  }
  if (rule == v1::RULE_MINDSPORE) {
    if (!p.finite()) return {false};
    const bool tiny = r < 0x1p-23;
    if (size <= 1e-8 + 1e-5 * r || (tiny && size <= 1e-5)) return {true};
    return {false, std::nullopt, tiny ? size : size / (r + 0x1p-126)};
  }
  const bool are_equal = p.parts.empty()
                             ? p.x == p.r
                             : p.parts[0][0] == p.parts[0][1] && p.parts[1][0] == p.parts[1][1];
  if (!p.finite()) return {are_equal || (o.equal_nan() && isnan(p.x) && isnan(p.r))};
  if (rule == v1::RULE_NONE) return {true};
  if (rule == v1::RULE_EXACT || rule == v1::RULE_NNFW) return {size == 0};
  const double atol = o.has_steps() ? o.steps() * p.step.value() : o.atol();
  const double allowance = rule == v1::RULE_CLOSE    ? atol + o.rtol() * r
                           : rule == v1::RULE_EITHER ? std::max(atol, o.rtol() * r)
                                                     : o.ulps() * p.ulp;
  return {size <= allowance, Divide(size, abs(allowance))};
}

// What the summary should hold.
class Model {
 public:
  Model(const v1::Options& options, const v1::Options& given, const Operands& operands)
      : options_(options) {
    for (int64_t i = 0; i < operands.actual.size(); ++i) {
      const Pair p = PairAt(operands, i);
      Add(i, p, JudgePair(options, operands, p));
    }
    AddCountsAndExtrema(operands.actual.size());
    if (!finite_.empty()) AddMetrics();
    Conclude();
    if (reasons.empty() && IsVacuousPass(given, operands)) {
      reasons.insert(v1::REASON_TOLERANCE_EXCEEDS_DATA);
    }
  }

  std::map<std::string, double> counts;
  std::map<std::string, std::pair<double, int64_t>> extrema;
  std::map<std::string, std::pair<Wide, Wide>> metrics;  // The value, and the error allowed.
  std::vector<int64_t> mismatches;
  std::set<int> reasons;

 private:
  struct Largest {
    const char* name;
    double value = 0;
    int64_t index = -1;
  };

  void Add(int64_t i, const Pair& p, const Verdict& verdict) {
    actual_nans_ += isnan(p.x), actual_infs_ += isinf(p.x);
    expected_nans_ += isnan(p.r), expected_infs_ += isinf(p.r);
    unchecked_ += verdict.unchecked;
    if (!verdict.matches) mismatches.push_back(i);
    non_finite_mismatches_ += !verdict.matches && !p.finite();
    if (!p.finite()) return;
    finite_count_ += 1;
    if (p.step && abs(p.r) >= 1.5 * *p.step) {
      resolved_step_ = std::max(resolved_step_, *p.step);
    } else if (p.step && p.r != 0 && 3 * abs(p.d) > abs(p.r)) {
      swallowing_step_ = std::max(swallowing_step_, *p.step);
    }
    if (p.parts.empty()) finite_.push_back(p);
    for (const auto& [x, r, d] : p.parts) finite_.push_back({x, r, d});
    terms_ += verdict.term;
    squared_terms_ += Wide{verdict.term} * verdict.term;
    const auto offer = [&](Largest& best, double value) {
      if (best.index < 0 || value > best.value) best = {best.name, value, i};
    };
    offer(abs_, abs(p.d));
    offer(rel_, Divide(abs(p.d), abs(p.r)));
    offer(sym_rel_, Divide(abs(p.d), std::max(abs(p.x), abs(p.r))));
    if (p.step) offer(steps_, Divide(abs(p.d), *p.step));
    if (!p.step && p.parts.empty()) offer(ulp_, abs(p.d) / p.ulp);
    if (verdict.worst) offer(worst_, *verdict.worst);
  }

  void AddCountsAndExtrema(int64_t elements) {
    counts = {{"elementCount", elements},           {"finiteCount", finite_count_},
              {"actualNanCount", actual_nans_},     {"actualInfCount", actual_infs_},
              {"expectedNanCount", expected_nans_}, {"expectedInfCount", expected_infs_}};
    if (options_.has_ks()) counts["uncheckedCount"] = unchecked_;
    for (const Largest& best : {abs_, rel_, sym_rel_, steps_, ulp_, worst_}) {
      if (best.index >= 0) extrema[best.name] = {best.value, best.index};
    }
  }

  void SetMetric(const char* name, Wide value, Wide slack = 0) {
    metrics[name] = {value, slack + 1e-11L * abs(value) + DBL_TRUE_MIN};
  }

  void AddMetrics() {
    const Wide n = finite_.size();
    Wide abs_d = 0, sum_d = 0, dd = 0, xx = 0, rr = 0, xr = 0, mean_x = 0, mean_r = 0;
    for (const Pair& p : finite_) {
      const Wide x = p.x, r = p.r, d = isinf(p.d) ? x - r : p.d;
      abs_d += abs(d), sum_d += d, dd += d * d, xx += x * x, rr += r * r, xr += x * r;
      mean_x += x / n, mean_r += r / n;
    }
    const Wide relative = dd == 0 ? 0 : std::sqrt(dd / rr);
    SetMetric("mae", abs_d / n);
    SetMetric("meanError", sum_d / n, 1e-11L * abs_d / n);
    SetMetric("rms", std::sqrt(dd / n));
    SetMetric("expectedRms", std::sqrt(rr / n));
    SetMetric("relativeL2", relative);
    SetMetric("normalizedRms", relative / std::sqrt(n));
    SetMetric("snrDb", -20 * std::log10(relative), 1e-9);
    SetMetric("cosine", dd == 0 ? 1 : xx == 0 || rr == 0 ? 0 : xr / std::sqrt(xx * rr), 1e-11);
    Wide vx = 0, vr = 0, covariance = 0;
    for (const Pair& p : finite_) {
      const Wide x = p.x - mean_x, r = p.r - mean_r;
      vx += x * x, vr += r * r, covariance += x * r;
    }
    if (vx > 1e-9 * xx && vr > 1e-9 * rr) {
      SetMetric("pearson", covariance / std::sqrt(vx * vr), 1e-11 * std::max(xx / vx, rr / vr));
    }
  }

  void Conclude() {
    const double wrong = counts["mismatchCount"] = static_cast<double>(mismatches.size());
    const double finite = counts["finiteCount"];
    const bool is_mindspore = options_.rule() == v1::RULE_MINDSPORE;
    if (non_finite_mismatches_ > 0 ||
        (!is_mindspore && wrong > options_.max_mismatch_fraction() * finite)) {
      reasons.insert(v1::REASON_MISMATCH);
    }
    if (is_mindspore && finite > 0) {
      const Wide mean = terms_ / std::max(1.0, wrong - non_finite_mismatches_);
      SetMetric("meanMismatchError", mean);
      if (mean > options_.mindspore_threshold()) reasons.insert(v1::REASON_MEAN_MISMATCH_ERROR);
    }
    if (!options_.has_ks()) return;
    const Wide k = options_.ks(), count = counts["elementCount"];
    if (!options_.has_data_set() && counts["uncheckedCount"] == count)
      reasons.insert(v1::REASON_EMPTY);
    if (wrong > 0) return;
    const bool newer = options_.edition() == v1::EDITION_1_0;
    const Wide variance = (newer ? 1.6L : 0.4L) * k;
    const Wide bias =
        abs(terms_) / (newer ? std::sqrt(10 * variance * count) : 2 * std::sqrt(k * count));
    SetMetric("biasRatio", bias, 1e-9);
    SetMetric("varianceRatio", squared_terms_ / (variance * count));
    if (options_.data_set() >= 3 && bias > 1) reasons.insert(v1::REASON_BIAS);
    if (squared_terms_ > variance * count) reasons.insert(v1::REASON_VARIANCE);
  }

  bool IsVacuousPass(const v1::Options& given, const Operands& operands) {
    if (finite_.empty() || metrics["expectedRms"].first < 1e-150) return false;
    const Wide size = metrics["expectedRms"].first, error = metrics["rms"].first;
    if (options_.has_ks()) {
      return !options_.has_data_set() && options_.accumulator() != v1::DATA_TYPE_F32 &&
             error > size / 2;
    }
    if (!options_.has_rtol() || given.has_atol() || given.has_atol_rms()) return false;
    if (options_.has_steps()) return !given.has_steps() && swallowing_step_ > resolved_step_;
    const TypeInfo* coarser = nullptr;
    for (const DType type : {operands.expected.type, operands.actual.type}) {
      const bool is_coarser =
          coarser == nullptr || Info(type).fraction_bits < coarser->fraction_bits;
      if ((IsFloat(type) || IsComplex(type)) && is_coarser) coarser = &Info(type);
    }
    return coarser != nullptr && size < 1000 * options_.atol() &&
           error > (options_.rtol() + 0.001) * size + UlpIn(*coarser, 0);
  }

  const v1::Options& options_;
  std::vector<Pair> finite_;  // A complex pair is two.
  Largest abs_{"maxAbs"}, rel_{"maxRel"}, sym_rel_{"maxSymRel"}, steps_{"maxSteps"}, ulp_{"maxUlp"},
      worst_{"worst"};
  double actual_nans_ = 0, actual_infs_ = 0, expected_nans_ = 0, expected_infs_ = 0;
  double finite_count_ = 0, unchecked_ = 0;
  double non_finite_mismatches_ = 0, resolved_step_ = 0, swallowing_step_ = 0;
  Wide terms_ = 0, squared_terms_ = 0;
};

void ExpectElement(const v1::Element& element, int64_t index, const Operands& operands) {
  ASSERT_EQ(element.flat_index(), index);
  const Pair p = PairAt(operands, index);
  const auto expect_same = [](double got, double wanted) {
    EXPECT_TRUE(got == wanted || (isnan(got) && isnan(wanted))) << got << " is not " << wanted;
  };
  expect_same(element.actual(), p.parts.empty() ? p.x : p.parts[0][0]);
  expect_same(element.expected(), p.parts.empty() ? p.r : p.parts[0][1]);
  expect_same(element.actual_imag(), p.parts.empty() ? 0 : p.parts[1][0]);
  expect_same(element.expected_imag(), p.parts.empty() ? 0 : p.parts[1][1]);
  if (p.finite()) expect_same(element.step(), p.step.value_or(0));
}

}  // namespace

double ModelValue(DType type, uint64_t bits) {
  const TypeInfo& info = Info(type);
  if (!IsFloat(type)) return RoundOnce(Integer(type, bits));
  if (type == DType::kF8e8m0)
    return bits == 255 ? std::nan("") : std::ldexp(0x1p-127, static_cast<int>(bits));
  const uint64_t one = uint64_t{1} << info.fraction_bits, fraction = bits % one;
  const uint64_t top = (uint64_t{1} << (info.code_bits - 1 - info.fraction_bits)) - 1;
  const uint64_t exponent = bits / one & top;
  const double sign = bits >> (info.code_bits - 1) != 0 ? -1 : 1;
  if (exponent == top && info.has_infinity())
    return fraction == 0 ? sign * kInfinity : std::nan("");
  if (type == DType::kF8e4m3fn && bits % 128 == 127) return std::nan("");
  if (std::string_view(info.name).ends_with("fnuz") && bits == 128) return std::nan("");
  const int scale =
      info.min_exponent - info.fraction_bits + std::max(static_cast<int>(exponent) - 1, 0);
  return sign * std::ldexp(static_cast<double>(exponent == 0 ? fraction : one + fraction), scale);
}

ModelPair ModelPairAt(const Operands& operands, int64_t index) { return PairAt(operands, index); }

double ModelActual(const Operands& operands, int64_t index) { return PairAt(operands, index).x; }

v1::Pair Operands::Inline() const {
  v1::Pair pair;
  *pair.mutable_actual() = actual.Inline();
  *pair.mutable_expected() = expected.Inline();
  if (bound) *pair.mutable_bound() = bound->Inline();
  const auto shaped = [](v1::Operand operand, const Dims& dims) {
    operand.mutable_shape()->mutable_dims()->Assign(dims.begin(), dims.end());
    return operand;
  };
  for (const Role side : kSides) {
    v1::Operand& operand = MutableOperand(pair, side);
    if (!shape.empty()) operand = shaped(operand, shape);
    if (!scales[side]) continue;
    const Scales& own = *scales[side];
    const Dims grid = Grid(shape, own.block);
    v1::Quantization& message = *operand.mutable_quantization();
    *message.mutable_scale() = shaped(own.scale.Inline(), grid);
    if (const auto& zero = own.zero_point) {
      *message.mutable_zero_point() = shaped(zero->Inline(), zero->size() == 1 ? Dims{} : grid);
    }
    message.mutable_block()->Assign(own.block.begin(), own.block.end());
    message.set_global_scale(own.global_scale);
  }
  return pair;
}

std::vector<int64_t> ModelMismatches(const v1::Options& options, const Operands& operands) {
  std::vector<int64_t> indices;
  for (int64_t i = 0; i < operands.actual.size(); ++i) {
    if (!JudgePair(options, operands, PairAt(operands, i)).matches) indices.push_back(i);
  }
  return indices;
}

std::vector<double> ModelUlps(const Operands& operands) {
  std::vector<double> errors;
  for (int64_t i = 0; i < operands.actual.size(); ++i) {
    const Pair p = PairAt(operands, i);
    if (p.finite() && p.parts.empty()) errors.push_back(Divide(abs(p.d), p.step.value_or(p.ulp)));
  }
  return errors;
}

void ExpectMatchesModel(const v1::Summary& summary, const v1::Options& given,
                        const Operands& operands) {
  ASSERT_FALSE(summary.has_error()) << summary.error().message();
  const Model model(summary.options(), given, operands);
  std::set<int> reasons(summary.reasons().begin(), summary.reasons().end());
  EXPECT_EQ(summary.verdict(), reasons.empty() ? v1::VERDICT_PASS : v1::VERDICT_FAIL);
  reasons.erase(v1::REASON_GATE);
  EXPECT_EQ(reasons, model.reasons);

  for (const Figure& figure : Figures()) {
    if (figure.is_total) continue;
    SCOPED_TRACE(figure.name);
    const std::optional<double> got = figure.In(summary);
    if (const auto count = model.counts.find(figure.name); count != model.counts.end()) {
      EXPECT_EQ(got, count->second);
    } else if (const auto best = model.extrema.find(figure.name); best != model.extrema.end()) {
      EXPECT_EQ(got, best->second.first);
      const auto& element = v1::Summary::GetReflection()->GetMessage(summary, figure.parent);
      ExpectElement(google::protobuf::DownCastMessage<v1::Element>(element), best->second.second,
                    operands);
    } else if (const auto metric = model.metrics.find(figure.name); metric == model.metrics.end()) {
      EXPECT_EQ(got, std::nullopt);
    } else if (got) {
      const auto [value, slack] = metric->second;
      EXPECT_TRUE(*got == static_cast<double>(value) ||
                  (isfinite(value) && abs(*got - value) <= slack))
          << *got << " is not " << value;
    } else {
      EXPECT_TRUE(figure.name == "meanMismatchError" && metric->second.first > 1e290);
    }
  }
  ASSERT_EQ(summary.mismatches_size(),
            std::min(ListLimit(summary.options()), std::ssize(model.mismatches)));
  for (int i = 0; i < summary.mismatches_size() && !testing::Test::HasFailure(); ++i) {
    ExpectElement(summary.mismatches(i), model.mismatches[i], operands);
  }
}

}  // namespace tensorcmp
