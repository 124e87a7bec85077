// The words and numbers that the text report is made of.
#pragma once

#include <string>
#include <vector>

#include "client/report/report.h"

namespace tensorcmp {

using Phrases = std::vector<std::string>;

// Four significant digits, and more near 1, where cosines and ratios would otherwise all read "1".
std::string NumberText(double value);
// "1,048,576"
std::string CountText(int64_t count);
// "cosine 0.9987" for each of the named figures that the summary or total has.
Phrases FigureTexts(const google::protobuf::Message& message,
                    std::initializer_list<std::string_view> names);

std::string VerdictText(v1::Verdict verdict, TextStyle style);
std::string NameText(const v1::Summary& summary);
// "f32", or "bf16 vs f32".
std::string TypesText(const v1::Summary& summary);
// "[2, 3]", or "[2, 3] vs [3, 2]".
std::string ShapesText(const v1::Summary& summary);
// "2 NaN in actual", and so on.
Phrases NonFiniteTexts(const v1::Summary& summary);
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

}  // namespace tensorcmp
