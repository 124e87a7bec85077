// These GoogleTest matchers compare tensors in host or GPU memory, and print the report.
//
//   EXPECT_THAT(output, MatchesAuto(reference));
//   EXPECT_THAT(OnGpu(pointer, {8, 4096}, stream), MatchesTensor(OnHost(reference, {8, 4096})));
//
// Either side is a Tensor, a StatusOr of one, or a contiguous range such as a std::vector.
#pragma once

#include <gmock/gmock.h>

#include <complex>
#include <ranges>

#include "client/lib/client.h"
#include "client/report/report.h"

namespace tensorcmp {

// Maps a C++ type to its DType. For other types, such as __half, give ViewGpuTensor the DType.
template <class T>
constexpr DType DTypeOf() {
  constexpr bool kIsComplex =
      std::is_same_v<T, std::complex<float>> || std::is_same_v<T, std::complex<double>>;
  constexpr bool kIsFloat = std::is_same_v<T, float> || std::is_same_v<T, double>;
  static_assert(kIsComplex || kIsFloat || std::is_integral_v<T>,
                "name this type's DType in a call of ViewHostTensor or ViewGpuTensor");
  constexpr Kind kKind = kIsComplex                ? Kind::kComplex
                         : kIsFloat                ? Kind::kFloat
                         : std::is_same_v<T, bool> ? Kind::kBool
                         : std::is_signed_v<T>     ? Kind::kSigned
                                                   : Kind::kUnsigned;
  const auto fits = [](const TypeInfo& t) { return t.kind == kKind && t.bits == 8 * sizeof(T); };
  return std::ranges::find_if(kTypes, fits)->type;
}

// These view memory that must outlive the assertion.
template <std::ranges::contiguous_range Range>
absl::StatusOr<Tensor> OnHost(const Range& values, Dims shape) {
  return ViewTensor(DTypeOf<std::ranges::range_value_t<Range>>(), std::move(shape),
                    std::as_bytes(std::span(values)));
}

// The comparison first waits for `stream`, or without one for all of that GPU's work.
template <class T>
absl::StatusOr<Tensor> OnGpu(const T* data, Dims shape,
                             std::optional<GpuStream> stream = std::nullopt) {
  View view{DTypeOf<T>(), std::move(shape), data};
  return stream ? ViewGpuTensor(std::move(view), *stream) : ViewGpuTensor(std::move(view));
}

// NOLINTNEXTLINE(readability-identifier-naming): GoogleTest's.
inline void PrintTo(const Tensor& tensor, std::ostream* out) {
  *out << Info(tensor.type).name << ' ' << DimsText(tensor.shape);
}

class TensorMatcher {
 public:
  using is_gtest_matcher = void;

  TensorMatcher(absl::StatusOr<Tensor> expected, v1::Options options)
      : expected_(std::move(expected)), options_(std::move(options)) {}

  // Supplies the bound for the dot-product rule.
  template <class Bound>
  TensorMatcher WithBound(const Bound& bound) && {
    bound_ = AsTensor(bound);
    return std::move(*this);
  }

  // Supplies a known-good run, for the rule auto or baseline.
  template <class Baseline>
  TensorMatcher WithBaseline(const Baseline& baseline) && {
    baseline_ = AsTensor(baseline);
    return std::move(*this);
  }

  // The mask is true, or 1, where elements count. It is broadcast to expected's shape.
  template <class Mask>
  TensorMatcher WithMask(const Mask& mask) && {
    mask_ = AsTensor(mask);
    return std::move(*this);
  }

  // Compares through this client instead of in this process. It must outlive the assertion.
  TensorMatcher Through(Client& client) && {
    client_ = &client;
    return std::move(*this);
  }

  template <class Actual>
  bool MatchAndExplain(const Actual& actual, testing::MatchResultListener* listener) const {
    const absl::StatusOr<TensorPair> pair = PairWith(AsTensor(actual));
    // GoogleTest first asks for the verdict alone, and for the explanation only if it must print
    // it.
    if (pair.ok() && !listener->IsInterested() && client().SurelyPasses({&*pair, 1}, options_, {}))
      return true;
    const absl::StatusOr<Report> report =
        pair.ok() ? client().Compare({&*pair, 1}, options_) : pair.status();
    const std::string text =
        report.ok() ? TextReport(*report) : std::string(report.status().message());
    // Returning false alone would let the assertion pass under Not.
    if (!report.ok() || report->verdict() == v1::VERDICT_ERROR) {
      ADD_FAILURE() << "the tensors could not be compared: " << text;
      return false;
    }
    *listener << '\n' << text;
    return report->verdict() == v1::VERDICT_PASS;
  }

  void DescribeTo(std::ostream* out) const { *out << "matches " << Described(); }
  void DescribeNegationTo(std::ostream* out) const { *out << "does not match " << Described(); }

  template <class Value>
  static absl::StatusOr<Tensor> AsTensor(const Value& value) {
    if constexpr (std::ranges::contiguous_range<Value>) {
      return OnHost(value, {std::ranges::ssize(value)});
    } else {
      return value;
    }
  }

 private:
  std::string Described() const {
    return expected_.ok() ? testing::PrintToString(*expected_) : "a tensor that was refused";
  }

  Client& client() const {
    // The client is never destroyed, since CUDA shuts down before static destructors run.
    static Client* const local = MakeLocalClient().release();
    return client_ != nullptr ? *client_ : *local;
  }

  absl::StatusOr<TensorPair> PairWith(const absl::StatusOr<Tensor>& actual) const {
    TensorPair pair{.name = "tensor"};
    TENSORCMP_ASSIGN_OR_RETURN(pair.actual, actual);
    TENSORCMP_ASSIGN_OR_RETURN(pair.expected, expected_);
    if (bound_) {
      TENSORCMP_ASSIGN_OR_RETURN(pair.bound, *bound_);
    }
    if (baseline_) {
      TENSORCMP_ASSIGN_OR_RETURN(pair.baseline, *baseline_);
    }
    if (mask_) {
      TENSORCMP_ASSIGN_OR_RETURN(pair.mask, *mask_);
    }
    if (!expected_->name.empty()) pair.name = expected_->name;
    return pair;
  }

  absl::StatusOr<Tensor> expected_;
  std::optional<absl::StatusOr<Tensor>> bound_, baseline_, mask_;
  v1::Options options_;
  Client* client_ = nullptr;
};

// It views `expected`, which must outlive it.
template <class Expected>
TensorMatcher MatchesTensor(const Expected& expected, v1::Options options = {}) {
  return {TensorMatcher::AsTensor(expected), std::move(options)};
}

// It needs no tolerance. `precision` names the arithmetic's, such as "tf32", if it is narrower.
template <class Expected>
TensorMatcher MatchesAuto(const Expected& expected, std::string_view precision = {}) {
  v1::Options options;
  options.set_rule(v1::RULE_AUTO);
  if (!precision.empty()) options.set_precision(precision);
  return MatchesTensor(expected, std::move(options));
}

}  // namespace tensorcmp
