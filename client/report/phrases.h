// The report formats share these pieces of text.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "base/text.h"
#include "client/report/report.h"

namespace tensorcmp {

using Phrases = std::vector<std::string>;

inline void AppendAll(Phrases& to, const Phrases& more) {
  to.insert(to.end(), more.begin(), more.end());
}

// Returns text such as "cosine 0.9987" for each named figure that the summary or total has.
Phrases FigureTexts(const google::protobuf::Message& message,
                    std::initializer_list<std::string_view> names);

// Returns the name of the metric that the baseline's figures are in.
std::string_view BaselineMetricName(const v1::Summary& summary);

std::string VerdictText(v1::Verdict verdict, TextStyle style);
std::string NameText(const v1::Summary& summary);
// These return one text if the sides agree, and otherwise both, as in "bf16 vs f32".
std::string TypesText(const v1::Summary& summary);
std::string ShapesText(const v1::Summary& summary);
// Returns phrases such as "2 NaN in actual".
Phrases NonFiniteTexts(const v1::Summary& summary);
// Says how many elements are masked or unchecked.
Phrases UnjudgedTexts(const v1::Summary& summary);
std::string GateText(const v1::GateResult& gate);
// Says what a v1::Warning means and what to do about it.
std::string WarningText(int warning);
// Describes a v1::Reason. Returns "" for mismatches and gates, which have lines of their own.
std::string ReasonText(int reason, const v1::Summary& summary);

// Describes each of auto's figures that is over its limit, the worst first.
Phrases AutoFailureTexts(const v1::Summary& summary);
// Names the narrower precision that would explain a failure under auto. It may be "".
std::string NarrowerPrecisionText(const v1::Summary& summary);
// These return phrases such as "noise 0.0017 of 0.0098", and "noise at 0.17 of its limit".
Phrases AutoFigureTexts(const v1::Summary& summary);
Phrases NearestAutoFigureTexts(const v1::Summary& summary);

// Returns text such as "3 of 1,000 elements (0.3%)".
std::string MismatchText(const v1::Summary& summary);
std::string ActualNameText(const v1::Summary& summary);
// Returns the notes for a table row: whatever its figures do not show.
Phrases Remarks(const v1::Summary& summary);
Phrases TotalRemarks(const ReportView& report);
// Says that the view is of one shard, or of only some tensors, if it is.
Phrases PartialTexts(const ReportView& report);
// Returns text such as "75 passed, 2 failed", for the whole report.
std::string VerdictCountsText(const ReportView& report);
// Returns a line on when, where and with which labels it ran.
std::string RunText(const v1::Run& run);
// Returns lines on the report's first runs and files.
Phrases ProvenanceTexts(const Report& head);

// Returns "ULPs", or "steps" for quantized tensors.
std::string ErrorUnit(const v1::Summary& summary);
// Lists what would pass, rounded up, as in "atol 0.25, or with rtol 0.5". It may be "".
std::string PassingTolerances(const v1::Summary& summary);
// Returns whether the diagnosis has outliers that are not roughly the same as the mismatches.
bool HasDistinctOutliers(const v1::Summary& summary);
// Returns the positions of the first failure and of the largest jump. Each is the first summary
// with that layer's id and name, since the API's callers may repeat ids.
std::array<std::optional<size_t>, 2> FindHighlights(const ReportView& report);
// These mean nothing unless the total has those fields.
std::string FirstFailureText(const v1::Total& total);
std::string JumpText(const v1::Total& total);

}  // namespace tensorcmp
