// Passes that prove nothing: a tolerance that the user did not choose has let through errors as
// large as the data. Each of these is asked about a pair that its rule has passed.
#pragma once

#include "core/options/options.h"
#include "kernels/reduce/partial.h"

namespace tensorcmp {

// For close and either.
bool DefaultAtolExceedsData(const PairPlan& pair, const Partial& partial, int64_t finite_count);
// For dot-product.
bool NarrowUnitsExceedData(const PairPlan& pair, const Partial& partial, int64_t finite_count);

}  // namespace tensorcmp
