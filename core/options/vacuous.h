// Detects passes that prove nothing, where a default tolerance let through errors as large as the
// data. Call these only for a pair that its rule has passed.
#pragma once

#include "core/options/options.h"
#include "kernels/reduce/partial.h"

namespace tensorcmp {

// Applies to the rules close and either.
bool DefaultAtolExceedsData(const PairPlan& pair, const Partial& partial, int64_t finite_count);
// Applies to the rule dot-product.
bool NarrowUnitsExceedData(const PairPlan& pair, const Partial& partial, int64_t finite_count);

}  // namespace tensorcmp
