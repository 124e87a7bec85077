#include "core/explain/explain.h"

#include <algorithm>
#include <mutex>

#include "base/text.h"
#include "core/explain/causes.h"
#include "kernels/trace.h"

namespace tensorcmp {
namespace {

// This counts where the marked elements lie, piece by piece on the backend's threads.
struct ErrorTally final : Tally {
  ErrorTally(const PairReader& reader, const ErrorScanParams& params)
      : Tally(reader.plan(), ReductionId<ErrorScan>(), sizeof(TileResult<ErrorScan>),
              AnyParams::Of(params)),
        areas{Area(reader.shape()), Area(reader.shape())} {}

  bool is_ordered() const override { return false; }

  void AddTiles(int64_t first, int64_t count, const std::byte* results) override {
    const std::span tiles(reinterpret_cast<const TileResult<ErrorScan>*>(results),
                          TileCount(count));
    for (const Mark mark : {kMismatchMark, kOutlierMark}) {
      std::array<uint64_t, kPieceElements / 64> words;
      auto* next = words.begin();
      for (const auto& tile : tiles) next = std::ranges::copy(tile.marks[mark], next).out;
      const Marks marks(first, static_cast<int>(count), words.data());
      if (marks.total() == 0) continue;
      const Area part = areas[mark].Of(marks);
      const std::scoped_lock lock(mutex);
      areas[mark].Merge(part);
      if (mark == kOutlierMark) outliers.Offer(marks);
    }
    const std::scoped_lock lock(mutex);
    for (const auto& tile : tiles) {
      for (int bin = 0; bin < kUlpBins; ++bin) ulps[bin] += tile.state.ulps[bin];
      atol = std::max(atol, tile.state.atol), rtol = std::max(rtol, tile.state.rtol);
    }
  }

  std::mutex mutex;  // While the backend runs, this guards all but the areas' shapes.
  std::array<Area, ErrorScan::kMarkCount> areas;
  MarkSample outliers;
  std::array<int64_t, kUlpBins> ulps{};
  double atol = 0, rtol = 0;
};

AllowanceForm AllowanceFormOf(v1::Rule rule) {
  if (rule == v1::RULE_CLOSE) return AllowanceForm::kSum;
  return rule == v1::RULE_EITHER ? AllowanceForm::kLarger : AllowanceForm::kNeither;
}

void DescribeSizes(const ErrorTally& errors, v1::Diagnosis& out) {
  for (int bin = 0; bin < kUlpBins; ++bin) {
    if (errors.ulps[bin] == 0) continue;
    v1::UlpBin& entry = *out.add_ulp_histogram();
    entry.set_up_to(bin == 0 ? 0 : bin + 1 == kUlpBins ? kInfinity : std::ldexp(1, bin - 2));
    entry.set_count(errors.ulps[bin]);
  }
}

void DescribeTolerances(const ErrorTally& errors, const v1::Options& options, v1::Diagnosis& out) {
  if (std::isfinite(errors.rtol)) out.set_passing_rtol(errors.rtol);
  if (!std::isfinite(errors.atol)) return;
  options.has_steps() ? out.set_passing_steps(errors.atol) : out.set_passing_atol(errors.atol);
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
  ErrorTally errors(reader, params);
  TENSORCMP_RETURN_IF_ERROR(reader.Reduce(errors));
  const auto& [mismatches, outliers] = errors.areas;
  if (mismatches.count() != summary.mismatch_count()) {
    return reader.Lose(absl::DataLossError("its elements have changed"));
  }

  v1::Diagnosis out;
  if (!reader.plan().types.is_complex()) DescribeSizes(errors, out);
  if (params.form != AllowanceForm::kNeither) {
    DescribeTolerances(errors, summary.options(), out);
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
    TENSORCMP_ASSIGN_OR_RETURN(groups.back().points, reader.PointsAt(errors.outliers.Take()));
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
                         const LocalSources& local, OperandOpener& opener,
                         const PairReader::Pause& pause, v1::Summary& summary) {
  // The summary's atol is the one that atol_rms gave.
  CheckedOptions options{.options = summary.options(), .has_total_gates = true};
  options.options.clear_atol_rms();
  v1::Summary again;
  const OpenPair pair(header, local, opener, options, again, Precedence::kGiven);
  if (again.verdict() != v1::VERDICT_UNSPECIFIED || pair.element_count != summary.element_count()) {
    OmitDiagnosis(again.has_error() ? again.error().message() : "its size has changed", summary);
    return absl::OkStatus();
  }
  for (int role = 0; role < kRoleCount; ++role) {
    if (!pair.plan.plan.types.Has(role) || pair.operands[role]->source != nullptr) continue;
    OmitDiagnosis("a server keeps nothing of a stream; tensorcmp's own clients explain those",
                  summary);
    return absl::OkStatus();
  }
  const TraceRange range("tensorcmp explain");
  PairReader reader(backend, pair, pause);
  absl::StatusOr<v1::Diagnosis> diagnosis = Diagnose(reader, summary);
  if (diagnosis.ok()) {
    *summary.mutable_diagnosis() = *std::move(diagnosis);
    TENSORCMP_ASSIGN_OR_RETURN(const bool passes,
                               PassesAuto(backend, header, local, opener, pause, summary));
    summary.mutable_diagnosis()->set_passes_auto(passes);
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
