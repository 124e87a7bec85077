// These classes keep a tile's sums in fp64, lane by lane. Every pair that they get is finite.
#if defined(TENSORCMP_SUMS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TENSORCMP_SUMS_INL
#undef TENSORCMP_SUMS_INL
#else
#define TENSORCMP_SUMS_INL
#endif

#include <hwy/cache_control.h>

#include "kernels/cpu/decode-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensorcmp::cpu::HWY_NAMESPACE {

// Locates the bytes of a later run. Every run is summed, so the prefetches are spread over that
// loop.
struct PrefetchTarget {
  std::array<const std::byte*, kLoopRoles> data;
  std::array<ptrdiff_t, kLoopRoles> element_bytes;
};

// This serves any values.
struct LaneSums {
  Vec of[kSumCount];
  Vec x_bits, r_bits;  // Each ORs together the magnitudes of an operand.

  HWY_INLINE void Clear() {
    for (Vec& sum : of) sum = hn::Zero(kDoubles);
    x_bits = r_bits = hn::Zero(kDoubles);
  }

  // Only values whose squares may underflow need their bits noted.
  template <bool kNotesBits = true>
  HWY_INLINE void Add(Vec x, Vec r, Vec d) {
    of[kSumAbsD] = hn::Add(of[kSumAbsD], hn::Abs(d));
    of[kSumD] = hn::Add(of[kSumD], d);
    of[kSumX] = hn::Add(of[kSumX], x);
    of[kSumR] = hn::Add(of[kSumR], r);
    of[kSumDD] = hn::MulAdd(d, d, of[kSumDD]);
    of[kSumXX] = hn::MulAdd(x, x, of[kSumXX]);
    of[kSumRR] = hn::MulAdd(r, r, of[kSumRR]);
    of[kSumXR] = hn::MulAdd(x, r, of[kSumXR]);
    if constexpr (kNotesBits) {
      x_bits = hn::Or(x_bits, hn::Abs(x));
      r_bits = hn::Or(r_bits, hn::Abs(r));
    }
  }

  // Copies vector by vector, so that the compiler keeps a loop's copy in registers.
  HWY_INLINE void CopyAdded(const LaneSums& from) {
    HWY_UNROLL(8)
    for (int i = 0; i < kSumTerm; ++i) of[i] = from.of[i];
    x_bits = from.x_bits, r_bits = from.r_bits;
  }

  HWY_INLINE void Add(const Run<double>::Reader run, const PrefetchTarget ahead) {
    constexpr int kLineElements = 64 / sizeof(double);
    LaneSums sums;
    sums.CopyAdded(*this);
    for (int line = 0; line < kRunElements; line += kLineElements) {
      for (int role = 0; role < kLoopRoles; ++role) {
        hwy::Prefetch(ahead.data[role] + line * ahead.element_bytes[role]);
      }
      for (int i = line; i < line + kLineElements; i += kLanes) {
        Vec x, r, d;
        run.LoadDoubles(i, x, r, d);
        sums.Add(x, r, d);
      }
    }
    CopyAdded(sums);
  }

  // Returns whether the sums are complete, which these always are.
  HWY_INLINE bool AddTo(Partial& partial) const {
    for (int i = 0; i < kSumCount; ++i) partial.sums[i] += hn::ReduceSum(kDoubles, of[i]);
    const auto any = [](Vec bits) HWY_ATTR {
      return !hn::AllTrue(kDoubles, hn::Eq(bits, hn::Zero(kDoubles)));
    };
    partial.counts[kActualNonZero] = any(x_bits);
    partial.counts[kExpectedNonZero] = any(r_bits);
    return true;
  }
};

// This serves floats with six sums in place of eight. Where x is near r, its own three follow from
// those of r and d within the promised accuracy. That depends on the tile's values alone.
class FloatSums {
 public:
  HWY_INLINE void Clear() {
    const Vec zero = hn::Zero(kDoubles);
    abs_d_ = r_ = x_ = zero;
    d_ = dd_ = rr_ = rd_ = xx_ = xr_ = {zero, zero};
  }

  HWY_NOINLINE void Add(const Run<float>::Reader& run, const PrefetchTarget& ahead) {
    AddSix(run, ahead);
    if (sums_actual_) AddActual(run);
  }

  // Returns false if the tile must be summed once more, which then succeeds.
  HWY_INLINE bool AddTo(Partial& partial) {
    Sums& sums = partial.sums;
    const double abs_d = sums[kSumAbsD] = Total(abs_d_), rd = Total(rd_);
    const double dd = sums[kSumDD] = Total(dd_), rr = sums[kSumRR] = Total(rr_);
    sums[kSumD] = Total(d_), sums[kSumR] = Total(r_);
    // A lane's sum is within 2^-41 of its terms' magnitudes. These limits keep the magnitudes
    // behind each derived sum within 17 times its own.
    const bool is_near = 16 * dd <= rr && abs_d * abs_d <= 36 * rr;
    sums[kSumX] = is_near ? sums[kSumR] + sums[kSumD] : Total(x_);
    sums[kSumXX] = is_near ? rr + (2 * rd + dd) : Total(xx_);
    sums[kSumXR] = is_near ? rr + rd : Total(xr_);
    return std::exchange(sums_actual_, !is_near) || is_near;
  }

 private:
  // A multiply-add takes so long that one chain of them would leave its units half idle.
  using Chains = std::array<Vec, 2>;

  static HWY_INLINE double Total(Vec sum) { return hn::ReduceSum(kDoubles, sum); }
  static HWY_INLINE double Total(const Chains& sums) { return Total(hn::Add(sums[0], sums[1])); }

  HWY_INLINE void AddSix(const Run<float>::Reader run, const PrefetchTarget ahead) {
    constexpr int kLineElements = 64 / sizeof(float);
    // Multiplying by a one that the compiler cannot see moves a sum off the busy adders.
    const Vec one = Splat(one_);
    Vec abs_d = abs_d_, r_sum = r_;
    Vec d0 = d_[0], d1 = d_[1], dd0 = dd_[0], dd1 = dd_[1];
    Vec rr0 = rr_[0], rr1 = rr_[1], rd0 = rd_[0], rd1 = rd_[1];
    const auto add = [&](int i, Vec& d_sum, Vec& dd, Vec& rr, Vec& rd) HWY_ATTR {
      Vec x, r, d;
      run.LoadDoubles(i, x, r, d);
      abs_d = hn::Add(abs_d, hn::Abs(d)), d_sum = hn::MulAdd(d, one, d_sum);
      r_sum = hn::Add(r_sum, r), dd = hn::MulAdd(d, d, dd);
      rr = hn::MulAdd(r, r, rr), rd = hn::MulAdd(r, d, rd);
    };
    for (int line = 0; line < kRunElements; line += kLineElements) {
      for (const Role side : kSides)
        hwy::Prefetch(ahead.data[side] + line * ahead.element_bytes[side]);
      HWY_UNROLL(2)
      for (int i = 0; i < kLineElements; i += 2 * kLanes) {
        add(line + i, d0, dd0, rr0, rd0);
        add(line + i + kLanes, d1, dd1, rr1, rd1);
      }
    }
    abs_d_ = abs_d, r_ = r_sum;
    d_ = {d0, d1}, dd_ = {dd0, dd1}, rr_ = {rr0, rr1}, rd_ = {rd0, rd1};
  }

  HWY_INLINE void AddActual(const Run<float>::Reader run) {
    Vec x_sum = x_, xx0 = xx_[0], xx1 = xx_[1], xr0 = xr_[0], xr1 = xr_[1];
    const auto add = [&](int i, Vec& xx, Vec& xr) HWY_ATTR {
      Vec x, r, d;
      run.LoadDoubles(i, x, r, d);
      x_sum = hn::Add(x_sum, x), xx = hn::MulAdd(x, x, xx), xr = hn::MulAdd(x, r, xr);
    };
    for (int i = 0; i < kRunElements; i += 2 * kLanes) add(i, xx0, xr0), add(i + kLanes, xx1, xr1);
    x_ = x_sum, xx_ = {xx0, xx1}, xr_ = {xr0, xr1};
  }

  Vec abs_d_, r_, x_;
  Chains d_, dd_, rr_, rd_, xx_, xr_;
  double one_ = 1;
  bool sums_actual_ = false;  // This guesses from the tile before, and only saves work.
};

}  // namespace tensorcmp::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
