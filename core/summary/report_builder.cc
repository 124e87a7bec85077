#include "core/summary/report_builder.h"

namespace tensorcmp {

void ReportBuilder::Add(v1::CompareStreamResponse response) {
  if (response.has_mismatch_batch()) {
    early_mismatches_.MergeFrom(response.mismatch_batch().mismatches());
  } else if (response.has_summary()) {
    v1::Summary& summary = *response.release_summary();
    report_.mutable_summaries()->AddAllocated(&summary);
    if (!early_mismatches_.empty() && !summary.has_error()) {
      early_mismatches_.MergeFrom(summary.mismatches());
      summary.mutable_mismatches()->Swap(&early_mismatches_);
    }
    early_mismatches_.Clear();
  } else if (response.has_outcome()) {
    report_.set_verdict(response.outcome().verdict());
    *report_.mutable_total() = response.outcome().total();
  }
}

absl::StatusOr<Report> ReportBuilder::Finish(int64_t pair_count) {
  if (report_.verdict() == v1::VERDICT_UNSPECIFIED || report_.summaries_size() != pair_count) {
    return absl::DataLossError(absl::StrCat("the reply is incomplete: it has ",
                                            report_.summaries_size(), " summaries for ", pair_count,
                                            " pairs, or no outcome"));
  }
  report_.set_format_version(kReportFormatVersion);
  return std::move(report_);
}

}  // namespace tensorcmp
