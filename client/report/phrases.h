// The words and numbers that the text report is made of.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "base/text.h"
#include "client/report/report.h"

namespace tensorcmp {

using Phrases = std::vector<std::string>;

// "cosine 0.9987" for each of the named figures that the summary or total has.
Phrases FigureTexts(const google::protobuf::Message& message,
                    std::initializer_list<std::string_view> names);

// The metric that the baseline's figures are in.
std::string_view BaselineMetricName(const v1::Summary& summary);

std::string VerdictText(v1::Verdict verdict, TextStyle style);
std::string NameText(const v1::Summary& summary);
// "f32", or "bf16 vs f32".
std::string TypesText(const v1::Summary& summary);
// "[2, 3]", or "[2, 3] vs [3, 2]".
std::string ShapesText(const v1::Summary& summary);
// "2 NaN in actual", and so on.
Phrases NonFiniteTexts(const v1::Summary& summary);
// How many elements are masked or unchecked.
Phrases LeftOutTexts(const v1::Summary& summary);
std::string GateText(const v1::GateResult& gate);
// A few words, for a table.
std::string WarningLabel(v1::Warning warning);
// The label, with what it means and what to do.
std::string WarningText(v1::Warning warning);
// Empty for the reasons that have lines of their own: mismatches and gates.
std::string ReasonText(v1::Reason reason, const v1::Summary& summary);

// "3 of 1,000 elements (0.3%)"
std::string MismatchText(const v1::Summary& summary);
std::string ActualNameText(const v1::Summary& summary);
// All that a table's figures leave unsaid.
Phrases Remarks(const v1::Summary& summary);

// "ULPs" or "steps".
std::string ErrorUnit(const v1::Summary& summary);
// "atol 0.25, or rtol 0.5", rounded up so that they still pass. Empty if nothing would.
std::string PassingText(const v1::Summary& summary);
// Whether the diagnosis has outliers that are not much the same as the mismatches.
bool HasOwnOutliers(const v1::Summary& summary);
// The positions of the first failure and of the largest jump. Each is the first summary with that
// layer's id and name, since the API's callers may repeat ids.
std::array<std::optional<size_t>, 2> FindLeads(const ReportView& report);
// These mean nothing unless the total has those fields.
std::string FirstFailureText(const v1::Total& total);
std::string JumpText(const v1::Total& total);

}  // namespace tensorcmp
