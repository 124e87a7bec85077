// Removes a run's masked pairs. It vectorizes IsMasked.
#if defined(TENSORCMP_MASK_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef TENSORCMP_MASK_INL
#undef TENSORCMP_MASK_INL
#else
#define TENSORCMP_MASK_INL
#endif

#include <hwy/cache_control.h>

#include "kernels/cpu/decode-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tensorcmp::cpu::HWY_NAMESPACE {

template <class Number>
class RunMasker {
 public:
  explicit RunMasker(const Plan& plan) : has_mask_(plan.types.Has(kMask)) {
    // A Number is at most the limit exactly when it is at most the limit rounded down.
    constexpr double kTop = std::numeric_limits<Number>::max();
    for (const Role side : kSides) {
      Number& limit = limits_[side];
      limit = static_cast<Number>(std::clamp(plan.ignore_below[side], -kTop, kTop));
      if (limit > plan.ignore_below[side]) {
        limit = std::nextafter(limit, -std::numeric_limits<Number>::infinity());
      }
    }
  }

  // Moves to the `count` elements from `start` on. Returns whether the mask leaves any.
  HWY_INLINE bool Select(const std::byte* mask, int64_t start, int count) {
    count_ = left_ = count;
    if (!has_mask_ && count == kRunElements) {
      bytes_ = nullptr;
      return true;
    }
    if (count == kRunElements) {
      bytes_ = reinterpret_cast<const uint8_t*>(mask + start);
      for (int at = 0; at < kRunElements; at += 64) hwy::Prefetch(bytes_ + at + kAheadBytes);
    } else {
      bytes_ = own_.data();
      std::fill(std::fill_n(own_.begin(), count, 1), own_.end(), 0);
      if (has_mask_) std::memcpy(own_.data(), mask + start, count);
    }
    const hn::CappedTag<uint8_t, kRunElements> octets;
    size_t left = 0;
    for (int i = 0; i < kRunElements; i += hn::MaxLanes(octets)) {
      left += hn::CountTrue(octets, hn::Ne(hn::LoadU(octets, bytes_ + i), hn::Zero(octets)));
    }
    left_ = static_cast<int>(left);
    return left_ > 0;
  }

  // Calls clear(keep), unless nothing can be masked. `clear` must call keep(i, x, r) once for each
  // vector of the run, to get the unmasked lanes. Returns how many elements are masked.
  template <class Clear>
  HWY_INLINE int Apply(const Clear& clear) const {
    const hn::ScalableTag<Number> tag;
    const auto is_true = [tag, bytes = bytes_](int i, auto /*x*/, auto /*r*/) HWY_ATTR {
      const hn::RebindToUnsigned<decltype(tag)> words;
      const auto truths = hn::PromoteTo(words, LoadLanes<uint8_t>(tag, bytes, i));
      return hn::RebindMask(tag, hn::Ne(truths, hn::Zero(words)));
    };
    if (std::isnan(limits_[kActual])) {
      if (left_ < count_) clear(is_true);
      return count_ - left_;
    }
    const auto x_top = hn::Set(tag, limits_[kActual]), r_top = hn::Set(tag, limits_[kExpected]);
    const bool has_bytes = bytes_ != nullptr;
    size_t kept = 0;
    clear([&](int i, auto x, auto r) HWY_ATTR {
      auto counts = hn::Not(hn::And(hn::Le(x, x_top), hn::Le(r, r_top)));
      if (has_bytes) counts = hn::And(counts, is_true(i, x, r));
      kept += hn::CountTrue(tag, counts);
      return counts;
    });
    return count_ - static_cast<int>(kept);
  }

 private:
  static constexpr int kAheadBytes = 2 << 10;

  bool has_mask_;
  std::array<Number, 2> limits_;
  int count_ = 0, left_ = 0;
  const uint8_t* bytes_ = nullptr;  // It is null for a whole run without a mask.
  std::array<uint8_t, kRunElements> own_;
};

}  // namespace tensorcmp::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
