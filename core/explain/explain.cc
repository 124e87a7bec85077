#include "core/explain/explain.h"

#include <algorithm>
#include <mutex>

#include "base/text.h"
#include "core/explain/causes.h"
#include "core/explain/noise.h"
#include "kernels/trace.h"

namespace tensorcmp {
namespace {

struct ErrorScanner {
  explicit ErrorScanner(const Dims& shape) : areas{Area(shape), Area(shape)} {}

  void Add(const ErrorScanPiece& piece) {
    for (int mark = 0; mark < kMarkCount; ++mark) {
      const Marks marks(piece.first, piece.count, piece.marks[mark]);
      if (marks.total() == 0) continue;
      const Area part = areas[mark].Of(marks);
      const std::scoped_lock lock(mutex);
      areas[mark].Merge(part);
      if (mark == kOutlierMark) outliers.Offer(marks);
    }
    const std::scoped_lock lock(mutex);
    for (int bin = 0; bin < kUlpBins; ++bin) sizes.ulps[bin] += piece.sizes.ulps[bin];
    sizes.atol = std::max(sizes.atol, piece.sizes.atol);
    sizes.rtol = std::max(sizes.rtol, piece.sizes.rtol);
  }

  std::mutex mutex;  // Guards all but the areas' shapes.
  std::array<Area, kMarkCount> areas;
  MarkSample outliers;
  ErrorSizes sizes;
};

AllowanceForm AllowanceFormOf(v1::Rule rule) {
  if (rule == v1::RULE_CLOSE) return AllowanceForm::kSum;
  return rule == v1::RULE_EITHER ? AllowanceForm::kLarger : AllowanceForm::kNeither;
}

void DescribeSizes(const ErrorSizes& sizes, v1::Diagnosis& out) {
  for (int bin = 0; bin < kUlpBins; ++bin) {
    if (sizes.ulps[bin] == 0) continue;
    v1::UlpBin& entry = *out.add_ulp_histogram();
    entry.set_up_to(bin == 0 ? 0 : bin + 1 == kUlpBins ? kInfinity : std::ldexp(1, bin - 2));
    entry.set_count(sizes.ulps[bin]);
  }
}

void DescribeTolerances(const ErrorSizes& sizes, const v1::Options& options, v1::Diagnosis& out) {
  if (std::isfinite(sizes.rtol)) out.set_passing_rtol(sizes.rtol);
  if (!std::isfinite(sizes.atol)) return;
  options.has_steps() ? out.set_passing_steps(sizes.atol) : out.set_passing_atol(sizes.atol);
}

template <class Message>
void DescribePlace(const Area& area, Message& out) {
  out.mutable_first_index()->Assign(area.box().first.begin(), area.box().first.end());
  out.mutable_last_index()->Assign(area.box().last.begin(), area.box().last.end());
  *out.mutable_heat_map() = area.HeatMap();
}

absl::StatusOr<v1::Diagnosis> Diagnose(PairReader& reader, const v1::Summary& summary) {
  const Dims& shape = reader.shape();
  const Box whole = Box::Whole(shape);
  Evidence evidence{reader, summary};
  TENSORCMP_ASSIGN_OR_RETURN(evidence.background, reader.PointsAt(SampleOfBox(whole, shape, 0)));
  std::erase_if(evidence.background, [](const Point& point) { return !point.is_finite(); });
  evidence.noise = EstimateNoise(evidence.background, reader.has_even_grain());

  const ErrorScanParams params{evidence.noise, AllowanceFormOf(summary.options().rule())};
  ErrorScanner scanner(shape);
  TENSORCMP_RETURN_IF_ERROR(
      reader.ScanErrors(params, [&](const ErrorScanPiece& piece) { scanner.Add(piece); }));
  const auto& [mismatches, outliers] = scanner.areas;
  if (mismatches.count() != summary.mismatch_count()) {
    return reader.Lose(absl::DataLossError("its elements have changed"));
  }

  v1::Diagnosis out;
  if (!reader.plan().types.is_complex()) DescribeSizes(scanner.sizes, out);
  if (params.form != AllowanceForm::kNeither) {
    DescribeTolerances(scanner.sizes, summary.options(), out);
  }
  if (mismatches.count() > 0) {
    DescribePlace(mismatches, out);
    for (size_t axis = 0; axis < shape.size(); ++axis) *out.add_axes() = mismatches.Along(axis);
  }
  std::vector<Group> groups;
  if (outliers.count() > 0) {
    out.mutable_outliers()->set_count(outliers.count());
    DescribePlace(outliers, *out.mutable_outliers());
    groups.push_back({.are_outliers = true, .area = &outliers, .box = outliers.box()});
    TENSORCMP_ASSIGN_OR_RETURN(groups.back().points, reader.PointsAt(scanner.outliers.Take()));
  }
  Group& rest =
      groups.emplace_back(false, &mismatches, mismatches.count() > 0 ? mismatches.box() : whole);
  if (rest.box == whole) {
    rest.points = evidence.background;
  } else {
    TENSORCMP_ASSIGN_OR_RETURN(rest.points, reader.PointsAt(SampleOfBox(rest.box, shape, 1)));
    std::erase_if(rest.points, [](const Point& point) { return point.is_masked; });
  }
  TENSORCMP_ASSIGN_OR_RETURN(Findings findings, FindCauses(evidence, groups));
  for (v1::Finding& finding : findings) *out.add_findings() = std::move(finding);
  return out;
}

}  // namespace

bool WantsDiagnosis(const v1::Summary& summary) {
  return summary.verdict() == v1::VERDICT_FAIL && summary.options().explain() &&
         ComparedCount(summary) > 0;
}

absl::Status ExplainPair(Backend& backend, const std::shared_ptr<const v1::Pair>& header,
                         const LocalSources& local, Opener& opener, PairReader::Pause pause,
                         v1::Summary& summary) {
  // The summary's atol is the one that atol_rms gave.
  CheckedOptions options{.options = summary.options(), .has_total_gates = true};
  options.options.clear_atol_rms();
  v1::Summary again;
  const OpenPair pair(header, local, opener, options, again, Precedence::kGiven);
  if (again.verdict() != v1::VERDICT_UNSPECIFIED || pair.element_count != summary.element_count()) {
    OmitDiagnosis(again.has_error() ? again.error().message() : "its size has changed", summary);
    return absl::OkStatus();
  }
  PairReader::Sources sources;
  for (int role = 0; role < kRoleCount; ++role) {
    if (!pair.plan.plan.types.Has(role)) continue;
    sources[role] = pair.operands[role]->source;
    if (sources[role] != nullptr) continue;
    OmitDiagnosis("a server keeps nothing of a stream; tensorcmp's own clients explain those",
                  summary);
    return absl::OkStatus();
  }
  const TraceRange range("tensorcmp explain");
  PairReader reader(backend, pair.plan.plan, pair.operands[kExpected]->shape, std::move(sources),
                    std::move(pause));
  absl::StatusOr<v1::Diagnosis> diagnosis = Diagnose(reader, summary);
  if (diagnosis.ok()) {
    *summary.mutable_diagnosis() = *std::move(diagnosis);
  } else if (reader.is_lost()) {
    OmitDiagnosis(diagnosis.status().message(), summary);
  } else {
    return diagnosis.status();
  }
  return absl::OkStatus();
}

void OmitDiagnosis(std::string_view cause, v1::Summary& summary) {
  summary.mutable_diagnosis()->set_omitted("the pair could not be read again: " + Printable(cause));
}

}  // namespace tensorcmp
