// Turns samples of a failed pair into findings. causes.cc lists the detectors.
#pragma once

#include <optional>

#include "core/explain/area.h"
#include "core/explain/reader.h"
#include "tensorcmp/v1/report.pb.h"

namespace tensorcmp {

struct Evidence {
  PairReader& reader;
  const v1::Summary& summary;
  Points background;  // This is an unbiased sample of the finite pairs.
  NoiseLimit noise;
};

// A group holds elements that one cause may explain: the outliers, or the mismatches' whole
// bounding box. The mismatches alone would mislead, since the rule has picked them by size.
struct Group {
  bool are_outliers = false;
  const Area* area = nullptr;  // This locates the outliers or the mismatches, and may be empty.
  Box box;
  Points points;  // The sample is unbiased and in a random order.
};

using Findings = std::vector<v1::Finding>;
using MaybeFinding = std::optional<v1::Finding>;

// `groups` has the outliers first, if there are any.
absl::StatusOr<Findings> FindCauses(const Evidence& evidence, std::span<Group> groups);

// Every detector but FindNonFinite gets only finite points.
Findings FindNonFinite(const Evidence& evidence, const Group& outliers);
absl::StatusOr<MaybeFinding> FindNarrowing(const Evidence& evidence, const Group& group);
absl::StatusOr<MaybeFinding> FindLowRank(const Evidence& evidence, const Group& group);
absl::StatusOr<MaybeFinding> FindFormula(const Evidence& evidence, const Group& group);
absl::StatusOr<MaybeFinding> FindMovement(const Evidence& evidence, const Group& group);
absl::StatusOr<MaybeFinding> FindFormulaByIndex(const Evidence& evidence, const Group& group);
absl::StatusOr<MaybeFinding> FindShuffle(const Evidence& evidence, const Group& group);
absl::StatusOr<MaybeFinding> FindWrongInputStride(const Evidence& evidence, const Group& group);
absl::StatusOr<MaybeFinding> FindDroppedTerms(const Evidence& evidence, const Group& group);
MaybeFinding FindConfinement(const Evidence& evidence, const Group& group);

// The text is "<claim> in [0:16, :] (<grounds>).", without the box where that says little.
v1::Finding MakeFinding(v1::Cause cause, std::string_view claim, const Evidence& evidence,
                        const Group& group, std::string_view grounds);
// Returns text such as "512 sampled outliers" or "all 20 elements".
std::string SampleText(const Evidence& evidence, const Group& group);

// Tells a tensor's rounding noise from its other errors, without the rule's help: a tolerance that
// is too tight lets noise mismatch everywhere, and hides the one tile that is really wrong.
// `sample` is an unbiased sample of finite points, most of which may be wrong. If even the smallest
// errors are too large to be noise, no finite pair is an outlier.
NoiseLimit EstimateNoise(const Points& sample, bool has_even_grain);

}  // namespace tensorcmp
