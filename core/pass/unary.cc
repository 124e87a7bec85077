#include "core/pass/unary.h"

#include <algorithm>

#include "base/text.h"
#include "core/wire/known_fields.h"

namespace tensorcmp {
namespace {

// Lowers one cap on every summary's list, so that no pair loses its list to an earlier one.
class ListBudget {
 public:
  absl::Status Admit(Report& report) {
    v1::Summary& summary = *report.mutable_summaries()->rbegin();
    Shorten(summary);
    bytes_ += Size(summary);
    while (bytes_ > kMaxReplyBytes && keeps_maps_) {
      keeps_maps_ = std::exchange(cap_, cap_ / 2) > 0;
      bytes_ = kRoomForTotal;
      for (v1::Summary& each : *report.mutable_summaries()) {
        Shorten(each);
        bytes_ += Size(each);
      }
    }
    if (bytes_ <= kMaxMessageBytes) return absl::OkStatus();
    return absl::ResourceExhaustedError(
        absl::StrCat("the reply passes the limit of ", kMaxMessageBytes, " bytes at pair ",
                     report.summaries_size(), "; send fewer pairs, or use CompareStream"));
  }

 private:
  static constexpr size_t kRoomForTotal = 64 << 10;

  // With its tag and length.
  static size_t Size(const v1::Summary& summary) { return summary.ByteSizeLong() + 5; }

  void Shorten(v1::Summary& summary) const {
    const int extra = summary.mismatches_size() - cap_;
    if (extra > 0) summary.mutable_mismatches()->DeleteSubrange(cap_, extra);
    const int64_t asked = std::min(ListLimit(summary.options()), summary.mismatch_count());
    summary.set_mismatches_shortened(summary.mismatches_size() < asked);
    if (keeps_maps_ || !summary.has_diagnosis() || !summary.diagnosis().omitted().empty()) return;
    v1::Diagnosis& diagnosis = *summary.mutable_diagnosis();
    diagnosis.clear_axes(), diagnosis.clear_heat_map(), diagnosis.clear_ulp_histogram();
    if (diagnosis.has_outliers()) diagnosis.mutable_outliers()->clear_heat_map();
    diagnosis.set_omitted("the counts, to keep the reply within its size; use CompareStream");
  }

  int cap_ = kMismatchesPerMessage;
  bool keeps_maps_ = true;
  size_t bytes_ = kRoomForTotal;
};

}  // namespace

absl::StatusOr<Report> CompareUnary(Backend& backend, const v1::CompareRequest& request,
                                    Comparison::BeforeBatch before_batch, Access access) {
  ReportBuilder builder;
  ListBudget budget;
  const auto respond = [&](v1::CompareStreamResponse response) {
    const bool is_summary = response.has_summary();
    builder.Add(std::move(response));
    return is_summary ? budget.Admit(builder.report()) : absl::OkStatus();
  };

  Comparison comparison(backend, {respond, std::move(before_batch)}, std::move(access),
                        kMismatchesPerMessage);

  TENSORCMP_RETURN_IF_ERROR(CheckOwnFieldsKnown(request));
  TENSORCMP_RETURN_IF_ERROR(comparison.SetOptions(request.options()));
  for (const v1::Pair& pair : request.pairs()) {
    if (std::ranges::any_of(OperandsOf(pair), &v1::Operand::has_streamed)) {
      return Invalid("tensor ", Quoted(pair.name()),
                     ": only CompareStream takes streamed operands");
    }
    // The request outlives the comparison, so the pointer needs no owner.
    TENSORCMP_RETURN_IF_ERROR(comparison.Begin({Lease{}, &pair}));
  }
  TENSORCMP_RETURN_IF_ERROR(comparison.Finish(request.pairs_size()));
  return builder.Finish(request.pairs_size());
}

}  // namespace tensorcmp
