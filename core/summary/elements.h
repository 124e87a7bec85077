// Describes single elements for reports.
#pragma once

#include <optional>

#include "kernels/rules/plan.h"
#include "tensorcmp/v1/report.pb.h"

namespace tensorcmp {

// Returns the values that the rules judge: the scaled ones, or the moduli of complex ones.
Values WholeValues(const Element& element, const Plan& plan);

// Without a `value` the element is a mismatch, whose value is abs(d).
v1::Element DescribeElement(const Element& element, const Plan& plan, const v1::Shape& shape,
                            std::optional<double> value = std::nullopt);

}  // namespace tensorcmp
