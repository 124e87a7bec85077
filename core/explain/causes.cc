#include "core/explain/causes.h"

#include "base/text.h"
#include "core/explain/statistics.h"

namespace tensorcmp {
namespace {

// The most trusted detector comes first, and the first that finds something wins.
constexpr std::array kDetectors = {FindNarrowing,        FindLowRank,        FindFormula,
                                   FindMovement,         FindFormulaByIndex, FindShuffle,
                                   FindWrongInputStride, FindDroppedTerms};

absl::StatusOr<MaybeFinding> RunDetectors(const Evidence& evidence, const Group& group) {
  if (std::ranges::all_of(group.points, [](const Point& p) { return p.x == p.r; })) {
    return std::nullopt;
  }
  for (const auto detector : kDetectors) {
    TENSORCMP_ASSIGN_OR_RETURN(MaybeFinding finding, detector(evidence, group));
    if (finding) return finding;
  }
  return std::nullopt;
}

}  // namespace

absl::StatusOr<Findings> FindCauses(const Evidence& evidence, std::span<Group> groups) {
  Findings findings;
  if (groups.front().are_outliers) findings = FindNonFinite(evidence, groups.front());
  MaybeFinding confinement;
  for (const Group& group : groups) {
    if (!confinement) confinement = FindConfinement(evidence, group);
  }
  for (Group& group : groups) {
    const size_t others =
        std::erase_if(group.points, [](const Point& p) { return !p.is_finite(); });
    TENSORCMP_ASSIGN_OR_RETURN(MaybeFinding finding, RunDetectors(evidence, group));
    if (!finding) continue;
    // A finding that explains most outliers comes first, and one that explains only noise last.
    const bool leads = group.are_outliers && group.points.size() > others;
    if (!group.are_outliers && finding->cause() == v1::CAUSE_NARROWED && confinement) {
      findings.push_back(*std::exchange(confinement, std::nullopt));
    }
    findings.insert(leads ? findings.begin() : findings.end(), *std::move(finding));
    break;
  }
  if (confinement) findings.push_back(*std::move(confinement));
  // The tolerance may hide a narrower type in all but an element or two.
  const Group whole{false, groups.back().area, Box::Whole(evidence.reader.shape()),
                    evidence.background};
  if (findings.empty() && groups.back().box != whole.box) {
    TENSORCMP_ASSIGN_OR_RETURN(MaybeFinding narrowing, FindNarrowing(evidence, whole));
    if (narrowing) findings.push_back(*std::move(narrowing));
  }
  return findings;
}

v1::Finding MakeFinding(v1::Cause cause, std::string_view claim, const Evidence& evidence,
                        const Group& group, std::string_view grounds) {
  const Dims& shape = evidence.reader.shape();
  // A box that is nearly everything, or nearly empty, says little.
  const int64_t volume = group.box.Volume();
  const bool names_box = ShareOf(volume, evidence.reader.count()) <= 0.75 &&
                         ShareOf(group.area->count(), volume) >= 0.25;
  v1::Finding finding;
  finding.set_cause(cause);
  finding.set_text(absl::StrCat(claim, names_box ? " in " + SliceText(group.box, shape) : "", " (",
                                grounds, ")."));
  return finding;
}

std::string SampleText(const Evidence& evidence, const Group& group) {
  const int64_t size = std::ssize(group.points) / evidence.reader.parts();
  const bool is_all = size == (group.are_outliers ? group.area->count() : group.box.Volume());
  return absl::StrCat(is_all ? "all " : "", CountText(size), is_all ? "" : " sampled",
                      group.are_outliers ? " outliers" : " elements");
}

}  // namespace tensorcmp
