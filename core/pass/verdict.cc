#include "core/pass/verdict.h"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "core/options/rules.h"
#include "core/pass/round.h"
#include "core/pass/span_reader.h"
#include "core/sources/factories.h"
#include "core/summary/summary.h"
#include "core/wire/known_fields.h"

namespace tensorcmp {
namespace {

constexpr size_t kMostWaiting = 1024;

MetricsTally TallyFor(Plan plan, bool is_verdict_only) {
  plan.is_verdict_only = is_verdict_only;
  MetricsTally tally(plan, 0);
  tally.SkipExtrema();
  return tally;
}

// Returns the axes from the longest stride to the shortest, if the view takes every element of an
// array once.
std::optional<Dims> MemoryOrderOf(const Layout& layout) {
  Dims order(layout.rank);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, std::greater(), [&](int64_t axis) { return layout.axes[axis].stride; });
  int64_t bytes = layout.element_bytes;
  for (const int64_t axis : std::views::reverse(order)) {
    if (layout.axes[axis].stride != bytes) return std::nullopt;
    bytes *= layout.axes[axis].size;
  }
  return order;
}

// Returns a source's strides along the axes of `shape`, unless it has other axes.
std::optional<Dims> StridesOf(const Source& source, DType type, const Dims& shape) {
  const StridedArray* array = source.strided();
  if (array == nullptr) {
    if (source.address() == nullptr || IsPacked(type)) return std::nullopt;
    return DenseStrides(shape, SizeBytes(type));
  }
  const std::span axes = std::span(array->layout.axes).first(array->layout.rank);
  if (!std::ranges::equal(axes, shape, {}, &Layout::Axis::size)) return std::nullopt;
  Dims strides;
  for (const Layout::Axis& axis : axes) strides.push_back(axis.stride);
  return strides;
}

// A verdict does not depend on the elements' order. So it takes that of a permuted side's memory,
// if both sides are then dense, or if the other is then gathered in shorter rows, which is faster.
void ReadInMemoryOrder(OpenPair& pair) {
  const StridedArray* lead = pair.operands[kActual]->source->strided();
  if (lead == nullptr) lead = pair.operands[kExpected]->source->strided();
  if (lead == nullptr || pair.types.is_scaled()) return;
  const std::optional<Dims> order = MemoryOrderOf(lead->layout);
  if (!order) return;
  Dims shape;
  for (int axis = 0; axis < lead->layout.rank; ++axis)
    shape.push_back(lead->layout.axes[axis].size);

  std::array<Layout, kSides.size()> layouts;
  for (const Role side : kSides) {
    const DType type = pair.types.of[side];
    const std::optional<Dims> strides = StridesOf(*pair.operands[side]->source, type, shape);
    if (!strides) return;
    layouts[side] = Layout::Of(static_cast<int>(SizeBytes(type)), Reordered(shape, *order),
                               Reordered(*strides, *order));
  }
  if (!std::ranges::all_of(layouts, &Layout::is_dense) && shape[order->back()] >= shape.back())
    return;
  for (const Role side : kSides) {
    auto& source = pair.operands[side]->source;
    const std::byte* origin = source->strided() ? source->strided()->origin : source->address();
    source =
        MakeStridedSource(pair.types.of[side], layouts[side], {origin, source}, source->memory());
  }
}

}  // namespace

bool AllowsVerdictOnly(const v1::Options& options) {
  static constexpr std::array kRules = {v1::RULE_UNSPECIFIED, v1::RULE_CLOSE, v1::RULE_EITHER,
                                        v1::RULE_ULP, v1::RULE_EXACT};
  static constexpr auto kOptions = std::to_array<std::string_view>(
      {"rule", "atol", "rtol", "ulps", "steps", "equal_nan", "max_mismatch_fraction", "check_dtype",
       "list_mismatches", "list_all_mismatches", "explain"});
  const auto is_listed = [](auto* field) {
    return std::ranges::count(kOptions, field->name()) > 0;
  };
  return CheckAllKnown(options).ok() && std::ranges::count(kRules, options.rule()) > 0 &&
         std::ranges::all_of(PresentFields(options), is_listed);
}

bool VerdictRun::Add(std::shared_ptr<const PairPlan> plan, const Span& whole) {
  MetricsTally tally = TallyFor(plan->plan, true);
  const auto read = [whole](int64_t /*first*/, Batch& /*batch*/) { return whole; };
  return Queue({std::move(plan), whole.count, read, std::move(tally)});
}

bool VerdictRun::Add(std::shared_ptr<OpenPair> pair) {
  ReadInMemoryOrder(*pair);
  const auto read = [this, pair, reader = SpanReader(*pair, RolesOf(kPairRound))](
                        int64_t first, Batch& batch) mutable {
    return reader.Read(backend_, first, std::min(pair->element_count - first, reader.MaxCount(0)),
                       {}, batch);
  };
  return Queue({{pair, &pair->plan}, pair->element_count, read, TallyFor(pair->plan.plan, true)});
}

bool VerdictRun::Queue(Entry entry) {
  if (entry.count == 0) return true;
  Entry& own = waiting_.emplace_back(std::move(entry));
  for (bool has_more = true; has_more;) {
    const absl::StatusOr<Span> span = own.read(own.queued, batch_);
    if (!span.ok()) return false;
    batch_.spans.emplace_back(*span).tally = &own.tally;
    batch_.elements += span->count, own.queued += span->count;
    has_more = own.queued < own.count;
    if ((batch_.bytes >= kBatchBytes || waiting_.size() >= kMostWaiting) && !Flush()) return false;
  }
  return true;
}

bool VerdictRun::Flush() {
  const Batch batch = std::exchange(batch_, {});
  if (before_batch_) before_batch_(batch);
  if (!batch.Run(backend_).ok()) return false;
  for (; !waiting_.empty(); waiting_.pop_front()) {
    Entry& entry = waiting_.front();
    const Partial total = entry.tally.Total();
    if (total.counts[kMismatches] > 0) return false;
    if (entry.queued < entry.count) break;
    if (!entry.tally.plan().is_verdict_only) {
      if (IsVacuousPass(*entry.plan, total, entry.count)) return false;
    } else if (DefaultAtolMayExceedData(*entry.plan, total, entry.count)) {
      unsure_.push_back({entry.plan, entry.count, entry.read, TallyFor(entry.plan->plan, false)});
    }
  }
  return true;
}

bool VerdictRun::Finish() {
  if (!Flush()) return false;
  if (unsure_.empty()) return true;
  for (Entry& entry : std::exchange(unsure_, {})) {
    if (!Queue(std::move(entry))) return false;
  }
  return Flush();
}

}  // namespace tensorcmp
