// These two classes present one run to the loops of the rule auto, which read them alike. A pair
// that does not count is all zeros in both.
#if defined(TENSORCMP_AUTO_RUNS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TENSORCMP_AUTO_RUNS_INL
#undef TENSORCMP_AUTO_RUNS_INL
#else
#define TENSORCMP_AUTO_RUNS_INL
#endif

#include "kernels/cpu/general_run-inl.h"
#include "kernels/cpu/sweep-inl.h"
#include "kernels/reduce/auto_sums.h"

HWY_BEFORE_NAMESPACE();
namespace tensorcmp::cpu::HWY_NAMESPACE {

// These are AutoSums::AddFinite's values, for a vector of elements.
template <class V>
struct AutoLanes {
  V r, d;
  V error;  // This is abs(d), less what is forgiven.
  V along;  // This is the error with its sign, or its part along a complex r.
  V forgiven;
  V step;  // This is 0 unless actual is stored coarsely.
};

// This serves a whole run of plain types that needs no rescaling. It leaves non-finite pairs and
// fills in place, so the loops must look out for those. With kHasCoarseFloats, it takes no mask.
template <class NumberType, bool kHasCoarseFloats>
class PlainRun {
 public:
  using Number = NumberType;
  using Tag = hn::ScalableTag<Number>;
  static constexpr bool kIsFiltered = false, kForgives = kHasCoarseFloats;

  PlainRun(const Span& slice, const AutoParams& params)
      : run_(slice.tally->plan().types),
        slice_(slice),
        params_(params),
        masker_(slice.tally->plan()) {}

  HWY_INLINE void Fill(int64_t start) {
    const Plan& plan = slice_.tally->plan();
    ByRole<const std::byte*> data;
    for (const Role side : kSides) {
      const int bytes = ElementBytes(plan.types.of[side]);
      data[side] = slice_.data[side] + start * bytes;
      for (int at = 0; at < kRunElements * bytes; at += 64)
        hwy::Prefetch(data[side] + at + kAheadBytes);
    }
    run_.Fill(data);
    has_gaps_ = false;
    if (!plan.is_masked) return;
    masker_.Select(slice_.data[kMask], start, kRunElements);
    has_gaps_ = 0 < masker_.Apply([&](const auto& keep) HWY_ATTR {
      run_.ClearAllBut([&](int i, auto x, auto r) HWY_ATTR {
        const auto kept = keep(i, x, r);
        hn::Store(hn::IfThenElseZero(kept, hn::Set(Tag(), 1)), Tag(), counted_ + i);
        return kept;
      });
    });
  }

  struct Reader {
    typename Run<Number>::Reader from;
    std::array<UlpScale, 2> grids;

    // In floats, a difference is exact wherever it is under half of r.
    HWY_INLINE AutoLanes<hn::Vec<Tag>> Narrow(int i) const {
      return Of(Tag(), from.Load(kExpected, i), from.Difference(i));
    }
    HWY_INLINE AutoLanes<Vec> Wide(int i) const {
      Vec x, r, d;
      from.LoadDoubles(i, x, r, d);
      return Of(kDoubles, r, d);
    }

    template <class D, class V>
    HWY_INLINE AutoLanes<V> Of(D tag, V r, V d) const {
      if constexpr (!kForgives) return {r, d, hn::Abs(d), d, hn::Zero(tag), hn::Zero(tag)};
      const auto set = [&](double value)
                           HWY_ATTR { return hn::Set(tag, static_cast<hn::TFromD<D>>(value)); };
      const auto steps = [&](Role side, double count) HWY_ATTR {
        return hn::Mul(hn::Max(hn::And(r, set(kInfinity)), set(grids[side].floor)),
                       set(count * grids[side].epsilon));
      };
      const V forgiven = hn::Add(steps(kActual, 0.5), steps(kExpected, 0.5));
      const V error = hn::ZeroIfNegative(hn::Sub(hn::Abs(d), forgiven));
      return {r, d, error, hn::CopySignToAbs(error, d), forgiven, steps(kActual, 1)};
    }
  };
  Reader reader() const { return {run_.reader(), params_.coarse}; }
  // It has 1 for each pair that counts and 0 for any other, or is null if they all count.
  const Number* counted() const { return has_gaps_ ? counted_ : nullptr; }

 private:
  static constexpr int kAheadBytes = 4 << 10;

  alignas(HWY_ALIGNMENT) Number counted_[kRunElements];
  Run<Number> run_;
  const Span& slice_;
  const AutoParams& params_;
  RunMasker<Number> masker_;
  bool has_gaps_ = false;
};

// This serves any run.
class FilteredRun {
 public:
  using Number = double;
  using Tag = Doubles;
  static constexpr bool kIsFiltered = true, kForgives = true;

  FilteredRun(const Span& slice, const AutoParams& params)
      : run_(slice), plan_(slice.tally->plan()), params_(params), first_(slice.first) {}

  // It also adds the fills to the sums.
  HWY_NOINLINE void Fill(int64_t start, int count, AutoSums& sums) {
    run_.Fill(start, count);
    if (plan_.is_masked) run_.ReplaceMasked(start, count, kNotANumber);
    auto& [real, imaginary] = run_.parts;
    std::fill(real.sides[kActual].begin() + count, real.sides[kActual].end(), kNotANumber);
    const bool is_complex = plan_.general.is_complex;
    const bool is_scaled[2] = {plan_.types.Has(kActualScale), plan_.types.Has(kExpectedScale)};
    const VectorUlp grids[2] = {VectorUlp(params_.coarse[kActual]),
                                VectorUlp(params_.coarse[kExpected])};
    const Vec unit = Splat(params_.unit), highest_fill = Splat(params_.highest_fill);
    for (int i = 0; i < kRunElements; i += kLanes) {
      Vec x = LoadAt(real.sides[kActual].data(), i), r = LoadAt(real.sides[kExpected].data(), i);
      Vec d = LoadAt(real.d.data(), i), along = d;
      if (is_complex) {
        const Vec r_imaginary = LoadAt(imaginary.sides[kExpected].data(), i);
        const Vec d_imaginary = LoadAt(imaginary.d.data(), i), size = FiniteModulus(r, r_imaginary);
        along =
            hn::Add(hn::Mul(d, hn::Div(r, size)), hn::Mul(d_imaginary, hn::Div(r_imaginary, size)));
        along = hn::IfThenElseZero(hn::Gt(size, hn::Zero(kDoubles)), along);
        // This keeps x finite only if both of its parts are.
        x = hn::MulAdd(LoadAt(imaginary.sides[kActual].data(), i), hn::Zero(kDoubles), x);
        r = size, d = VectorModulus(d, d_imaginary);
      }
      const auto step_of = [&](Role side) HWY_ATTR {
        return is_scaled[side] ? LoadAt(run_.steps.data(), i) : grids[side](r);
      };
      const Vec own_step = step_of(kActual), half = Splat(0.5);
      const Vec halves = hn::MulAdd(half, own_step, hn::Mul(half, step_of(kExpected)));
      const Mask finite =
          hn::MaskedLt(hn::Lt(hn::Abs(x), Splat(kInfinity)), hn::Abs(r), Splat(kInfinity));
      const Mask is_fill = hn::MaskedLe(finite, r, highest_fill),
                 counts = hn::AndNot(is_fill, finite);
      if (!hn::AllFalse(kDoubles, is_fill)) AddFills(is_fill, halves, first_ + start, i, sums);

      const auto scaled = [&](Vec v)
                              HWY_ATTR { return hn::IfThenElseZero(counts, hn::Mul(v, unit)); };
      const Vec forgiven = scaled(halves);
      d = scaled(d);
      const Vec error = hn::ZeroIfNegative(hn::Sub(hn::Abs(d), forgiven));
      hn::Store(forgiven, kDoubles, forgiven_ + i);
      hn::Store(scaled(r), kDoubles, r_ + i);
      hn::Store(d, kDoubles, d_ + i);
      hn::Store(error, kDoubles, errors_ + i);
      hn::Store(is_complex ? scaled(along) : hn::CopySignToAbs(error, d), kDoubles, along_ + i);
      hn::Store(scaled(own_step), kDoubles, steps_ + i);
      hn::Store(hn::IfThenElseZero(counts, Splat(1)), kDoubles, counted_ + i);
    }
  }

  struct Reader {
    const FilteredRun* run;

    HWY_INLINE AutoLanes<Vec> Wide(int i) const {
      return {LoadAt(run->r_, i),     LoadAt(run->d_, i),        LoadAt(run->errors_, i),
              LoadAt(run->along_, i), LoadAt(run->forgiven_, i), LoadAt(run->steps_, i)};
    }
    HWY_INLINE AutoLanes<Vec> Narrow(int i) const { return Wide(i); }
  };
  Reader reader() const { return {this}; }
  const double* counted() const { return counted_; }

 private:
  void AddFills(Mask is_fill, Vec halves, int64_t first, int i, AutoSums& sums) const {
    alignas(HWY_ALIGNMENT) double forgiven[kLanes];
    hn::Store(halves, kDoubles, forgiven);
    const GeneralRun::Part& real = run_.parts[0];
    ForEachLane(kDoubles, is_fill, i, [&](int at) HWY_ATTR {
      const Values v{real.sides[kActual][at], real.sides[kExpected][at], real.d[at]};
      ++sums.fills;
      if (v.d != 0) sums.element.Offer({FillError(params_, v, forgiven[at - i]), first + at});
    });
  }

  using Numbers = double[kRunElements];
  alignas(HWY_ALIGNMENT) Numbers r_, d_, errors_, along_, forgiven_, steps_, counted_;
  GeneralRun run_;
  const Plan& plan_;
  const AutoParams& params_;
  int64_t first_;
};

}  // namespace tensorcmp::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
