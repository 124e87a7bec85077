// The error scan finds which elements of a failed pair are wrong, and by how much.
#pragma once

#include "kernels/reduce/reduction.h"
#include "kernels/rules/general.h"

namespace tensorcmp {

// Bin 0 is for no error, and bin b for up to 2^(b - 2) ULPs. The last has no limit.
inline constexpr int kUlpBins = 63;

enum Mark : uint8_t { kMismatchMark, kOutlierMark };

// An outlier has abs(d) > base + slope * abs(r), or is not finite and differs.
struct NoiseLimit {
  double base = kInfinity;
  double slope = 0;

  TENSORCMP_HD double At(double r) const { return base + slope * std::fabs(r); }
};

// An allowance may be the sum of atol and rtol * abs(r), or the larger of them.
enum class AllowanceForm : uint8_t { kNeither, kSum, kLarger };

struct ErrorScanParams {
  NoiseLimit noise;
  AllowanceForm form = AllowanceForm::kNeither;
};

// Three roundings lie between a quotient and the allowance that it gives back.
inline constexpr int kRoundingUlps = 4;

// Returns the least q for which q * unit, combined with `other`, is at least `size`.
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

// Its counts have room for one tile, so a tally must add them up in wider ones.
struct ErrorScan {
  using Params = ErrorScanParams;
  static constexpr int kMarkCount = 2;

  std::array<uint16_t, kUlpBins> ulps{};  // This is the histogram of the finite pairs' errors.
  // If the allowance has a form, these are the least tolerances that leave no mismatch.
  double atol = 0, rtol = 0;

  TENSORCMP_HD unsigned Add(const Plan& plan, const Params& params, const Item& item) {
    const GeneralValues g = ValuesAt(plan, item.data, item.position);
    const Values& v = g.whole;
    if (IsMasked(plan, item.data, item.position, v)) return 0;
    const bool mismatch = (plan.is_general ? JudgeGeneral(plan, g) : Judge(plan, v)).mismatch;
    const unsigned marks = mismatch << kMismatchMark | IsOutlier(params.noise, v) << kOutlierMark;
    if (!IsFinite(v)) {
      if (mismatch) atol = rtol = kInfinity;
      return marks;
    }
    const double size = std::fabs(v.d), r = std::fabs(v.r);
    ++ulps[UlpBin(size, plan.types.is_scaled() ? g.step : Ulp(plan.ulp, v.r))];
    if (params.form == AllowanceForm::kNeither) return marks;
    const Tolerance& t = plan.tolerance;
    const double unit = t.per_step ? g.step : 1;
    atol = Larger(LeastFactor(params.form, size, unit, t.slope * r), atol);
    rtol = Larger(LeastFactor(params.form, size, r, (t.base + t.floor) * unit), rtol);
    return marks;
  }
};

TENSORCMP_HD ErrorScan Merge(ErrorScan a, const ErrorScan& b) {
  for (int bin = 0; bin < kUlpBins; ++bin) a.ulps[bin] += b.ulps[bin];
  return {a.ulps, Larger(a.atol, b.atol), Larger(a.rtol, b.rtol)};
}

}  // namespace tensorcmp
