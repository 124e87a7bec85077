// The second look at a failed pair: which elements are wrong, and by how much.
#pragma once

#include "kernels/rules/general.h"

namespace tensorcmp {

// Bin 0 is for no error, and bin b for up to 2^(b - 2) ULPs. The last has no limit.
inline constexpr int kUlpBins = 63;
// Results come in pieces of at most this size.
inline constexpr int kPieceElements = 1 << 16;

enum Mark : uint8_t { kMismatchMark, kOutlierMark, kMarkCount };

// An outlier has abs(d) > base + slope * abs(r), or is not finite and differs.
struct NoiseLimit {
  double base = kInfinity;
  double slope = 0;

  TENSORCMP_HD double At(double r) const { return base + slope * std::fabs(r); }
};

// How an allowance is made of atol and rtol, if it is.
enum class AllowanceForm : uint8_t { kNeither, kSum, kLarger };

struct ErrorScanParams {
  NoiseLimit noise;
  AllowanceForm form = AllowanceForm::kNeither;
};

struct ErrorSizes {
  std::array<int64_t, kUlpBins> ulps{};  // Of the finite pairs.
  double atol = 0,
         rtol = 0;  // If the allowance has a form: the least of each that leaves no mismatch.
};

struct ErrorScanPiece {
  int64_t first = 0;
  int count = 0;
  // A bit for each element, from the lowest on. Those past `count` in the last word are clear.
  std::array<const uint64_t*, kMarkCount> marks{};
  ErrorSizes sizes;  // A backend may put those of several pieces into one of them.
};

// What the error scan makes of one element.
struct ElementError {
  std::array<bool, kMarkCount> marks{};
  int bin = kUlpBins;  // That of a pair that is masked or not finite.
  double atol = 0, rtol = 0;
};

// Three roundings lie between a quotient and the allowance that it gives back.
inline constexpr int kRoundingUlps = 4;

// The least q for which q * unit, combined with `other`, is at least `size`.
TENSORCMP_HD double LeastFactor(AllowanceForm form, double size, double unit, double other) {
  if (size <= other) return 0;
  const double added = form == AllowanceForm::kSum ? other : 0, q = (size - added) / unit;
  return q * unit + added < size ? BitCast<double>(BitCast<uint64_t>(q) + kRoundingUlps) : q;
}

TENSORCMP_HD int UlpBin(double size, double ulp) {
  if (size == 0) return 0;
  const auto power = static_cast<int>((BitCast<int64_t>(size / ulp) - 1) >> 52) - 1022;
  return power + 2 >= kUlpBins ? kUlpBins - 1 : Larger(power + 2, 1);
}

TENSORCMP_HD bool IsOutlier(const NoiseLimit& noise, const Values& v) {
  if (IsFinite(v)) return std::fabs(v.d) > noise.At(v.r);
  return v.x != v.r && !(std::isnan(v.x) && std::isnan(v.r));
}

// The definition that both backends follow.
TENSORCMP_HD ElementError ScanElementError(const Plan& plan, const ErrorScanParams& params,
                                           const ByRole<const std::byte*>& data, int64_t position) {
  const GeneralValues g = ValuesAt(plan, data, position);
  const Values& v = g.whole;
  if (IsMasked(plan, data, position, v)) return {};
  ElementError out{{(plan.is_general ? JudgeGeneral(plan, g) : Judge(plan, v)).mismatch,
                    IsOutlier(params.noise, v)}};
  if (!IsFinite(v)) {
    if (out.marks[kMismatchMark]) out.atol = out.rtol = kInfinity;
    return out;
  }
  const double size = std::fabs(v.d), r = std::fabs(v.r);
  out.bin = UlpBin(size, plan.types.is_scaled() ? g.step : Ulp(plan.ulp, v.r));
  if (params.form == AllowanceForm::kNeither) return out;
  const Tolerance& t = plan.tolerance;
  const double unit = t.per_step ? g.step : 1;
  out.atol = LeastFactor(params.form, size, unit, t.slope * r);
  out.rtol = LeastFactor(params.form, size, r, (t.base + t.floor) * unit);
  return out;
}

}  // namespace tensorcmp
