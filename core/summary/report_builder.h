// Puts a stream of responses together into one report.
#pragma once

#include "base/status.h"
#include "core/summary/totals.h"
#include "tensorcmp/v1/service.pb.h"

namespace tensorcmp {

using Report = v1::CompareResponse;

inline constexpr int kReportFormatVersion = 1;

class ReportBuilder {
 public:
  void Add(v1::CompareStreamResponse response);
  // Returns the report with the summaries received so far.
  Report& report() { return report_; }
  // Fails unless the outcome came, after exactly `pair_count` summaries.
  absl::StatusOr<Report> Finish(int64_t pair_count);

 private:
  Report report_;
  google::protobuf::RepeatedPtrField<v1::Element> early_mismatches_;
};

}  // namespace tensorcmp
