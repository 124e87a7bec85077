// Tells a tensor's rounding noise from its other errors, without the rule's help: a tolerance that
// is too tight lets noise mismatch everywhere, and hides the one tile that is really wrong.
#pragma once

#include "core/explain/reader.h"

namespace tensorcmp {

// `sample` is an unbiased sample of finite points, most of which may be wrong. If even the smallest
// errors are too large to be noise, no finite pair is an outlier.
NoiseLimit EstimateNoise(const Points& sample, bool has_even_grain);

}  // namespace tensorcmp
