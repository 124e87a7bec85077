// This fast loop does AutoSums::AddFinite's work in fp32, for the elements where that is exact. It
// leaves the others, and any that may be the worst, to its caller.
#pragma once

#include "kernels/cuda/float_reader.cuh"
#include "kernels/cuda/sums.cuh"

namespace tensorcmp::cuda {

class AutoLoop {
 public:
  __device__ AutoLoop(const OperandTypes& types, const AutoParams& p) : params_(p) {
    const UlpScale &own = p.coarse[kActual], &other = p.coarse[kExpected];
    const bool is_coarse = own.epsilon > 0;
    // What is forgiven must be a power of two, and no unit may leave the range of floats.
    const bool is_usable =
        (!is_coarse || other.epsilon == 0 || types.of[kActual] == types.of[kExpected]) &&
        p.unit == 1 && p.epsilon >= 0x1p-23 && p.scale >= 0x1p-60 && p.scale <= 0x1p60;
    largest_ = is_usable ? static_cast<float>(p.scale * 0x1p20) : 0;
    lowest_ = fmaxf(static_cast<float>(p.highest_fill), -largest_);
    tiny_ = static_cast<float>(p.tiny), least_ = __double2float_ru(p.least);
    shift_ = static_cast<float>(p.epsilon * 0x1p23);
    halves_ = static_cast<float>((own.epsilon + other.epsilon) / 2);
    coarse_floor_ = static_cast<float>(is_coarse ? own.floor : other.floor);
    step_ = static_cast<float>(is_coarse ? own.epsilon : p.epsilon);
    step_floor_ = is_coarse ? coarse_floor_ : tiny_;
    if (!kHasFastFp64 && is_usable) unit_ = 1 / PowerOf(static_cast<float>(p.scale));
  }

  // From now on, only an element above this figure is left for being the worst.
  __device__ __forceinline__ void SetWorst(double value) {
    const double near = fmin(value, 0x1p20) * (1 - 0x1p-20);
    slope_ = __double2float_rd(near), base_ = __double2float_rd(near * params_.scale);
  }

  // Adds a lane's items, except those with a bit in `skipped`. Returns a bit for each that it left.
  __device__ __forceinline__ unsigned Add(const float (&x)[kItems], const float (&r)[kItems],
                                          unsigned skipped) {
    const unsigned left = halves_ > 0 ? AddAll<true>(x, r, skipped) : AddAll<false>(x, r, skipped);
    count_ += kItems - __popc(left | skipped);
    for (ProductSum* sum : {&errors_, &rr_, &rrrr_, &slope_sum_, &dd_, &forgiven_})
      sum->Renormalize();
    return left & ~skipped;
  }

  // Moves what belongs to the open row into `sums`.
  __device__ __forceinline__ void EndRowPart(AutoSums& sums) {
    const RowSquares part{errors_.Take() * ErrorUnit() * ErrorUnit(), rr_.Take() * Unit() * Unit(),
                          count_};
    sums.open = sums.open + part, sums.count += count_, sums.rr += part.expected;
    if (halves_ == 0) sums.dd += part.errors;
    count_ = 0;
  }

  // It is called once, after the last EndRowPart.
  __device__ __forceinline__ void Finish(AutoSums& sums) {
    const double square = Unit() * Unit();
    sums.dd += dd_.Take() * ErrorUnit() * ErrorUnit(), sums.rrrr += rrrr_.Take() * square * square;
    sums.slope += slope_sum_.Take() * ErrorUnit() * Unit();
    sums.forgiven_squares += forgiven_.Take() * square;
    sums.differing += differing_, sums.sizable += sizable_, sums.lost += lost_;
    sums.inward = sums.inward + OneSided{inward_, past_half_};
  }

 private:
  // In pairs of floats, values are taken in units of the scale, and errors in this part of it. An
  // error's square then underflows only if the error is below 2^-90 of the scale.
  static constexpr float kErrorGain = kHasFastFp64 ? 1 : 0x1p30F;

  __device__ __forceinline__ double Unit() const { return kHasFastFp64 ? 1 : 1 / unit_; }
  __device__ __forceinline__ double ErrorUnit() const { return Unit() * (1 / kErrorGain); }
  __device__ __forceinline__ float Scaled(float value, float gain = 1) const {
    return kHasFastFp64 ? value : value * (unit_ * gain);
  }

  template <bool kForgives>
  __device__ __forceinline__ unsigned AddAll(const float (&xs)[kItems], const float (&rs)[kItems],
                                             unsigned skipped) {
    unsigned left = 0;
#pragma unroll
    for (int i = 0; i < kItems; ++i) {
      float r = rs[i], d = xs[i] - r;
      float forgiven = kForgives ? fmaxf(PowerOf(r), coarse_floor_) * halves_ : 0;
      float error = kForgives ? fmaxf(fabsf(d) - forgiven, 0) : fabsf(d);
      // One of the first two tests is exact, and both fail for what is not finite.
      const bool is_plain = (xs[i] - d == r) & (r + d == xs[i]) & (r > lowest_) &
                            (fmaxf(r, fabsf(d)) < largest_) &
                            (!kForgives || fabsf(d) < forgiven * 0x1p23F) &
                            (error <= __fmaf_rd(slope_, fabsf(r), base_));
      left |= is_plain ? 0 : 1U << i;
      if (!is_plain | ((skipped >> i & 1) != 0)) r = d = error = forgiven = 0;
      AddPlain<kForgives>(r, d, kForgives ? error : fabsf(d), forgiven);
    }
    return left;
  }

  template <bool kForgives>
  __device__ __forceinline__ void AddPlain(float r, float d, float error, float forgiven) {
    const float power = PowerOf(r), size = fabsf(d), step = fmaxf(power, step_floor_) * step_;
    const unsigned opposed = (__float_as_uint(d) ^ __float_as_uint(r)) & 0x8000'0000;
    const bool is_sizable = fabsf(r) >= least_,
               is_inward = (size < step) & (d != 0) & (opposed != 0);
    differing_ += d != 0, sizable_ += is_sizable, lost_ += is_sizable & (2 * error > fabsf(r));
    inward_ += is_inward, past_half_ += is_inward & (2 * size > step);

    // From `shift` on, floats are whole units in the last place already.
    const float shift = fmaxf(power, tiny_) * shift_;
    const float rounded = error < shift ? (error + shift) - shift : error;
    const float value = Scaled(fabsf(r)), own_error = Scaled(error, kErrorGain);
    slope_sum_.Add(Scaled(__uint_as_float(__float_as_uint(rounded) | opposed), kErrorGain), value);
    errors_.Add(own_error, own_error), rr_.Add(value, value), rrrr_.AddFourthPower(value);
    if constexpr (kForgives) {
      dd_.Add(Scaled(d, kErrorGain), Scaled(d, kErrorGain));
      forgiven_.Add(Scaled(forgiven), Scaled(forgiven));
    }
  }

  const AutoParams& params_;
  float largest_, lowest_, tiny_, least_, shift_, halves_, coarse_floor_, step_, step_floor_;
  float unit_ = 1, slope_ = 0, base_ = 0;
  ProductSum errors_, rr_, rrrr_, slope_sum_, dd_, forgiven_;
  int count_ = 0, differing_ = 0, sizable_ = 0, lost_ = 0, inward_ = 0, past_half_ = 0;
};

}  // namespace tensorcmp::cuda
