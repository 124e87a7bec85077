#include "core/pass/verdict.h"

#include <algorithm>

#include "core/options/rules.h"
#include "core/pass/round.h"
#include "core/pass/span_reader.h"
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

// Returns whether two views both take every element of an array, and in the same order.
bool ArePermutedAlike(Layout a, const Layout& b) {
  const auto are_alike = [&](const Layout::Axis& one, const Layout::Axis& other) {
    return one.size == other.size && one.stride * b.element_bytes == other.stride * a.element_bytes;
  };
  const std::span axes = std::span(a.axes).first(a.rank);
  if (!std::ranges::equal(axes, std::span(b.axes).first(b.rank), are_alike)) return false;
  std::ranges::sort(axes, {}, &Layout::Axis::stride);
  int64_t bytes = a.element_bytes;
  return std::ranges::all_of(axes, [&](const Layout::Axis& axis) {
    return axis.stride == std::exchange(bytes, bytes * axis.size);
  });
}

// A verdict does not depend on the elements' order.
void ReadInMemoryOrder(OpenPair& pair) {
  const StridedArray* actual = pair.operands[kActual]->source->strided();
  const StridedArray* expected = pair.operands[kExpected]->source->strided();
  if (actual == nullptr || expected == nullptr || pair.types.is_scaled() ||
      !ArePermutedAlike(actual->layout, expected->layout)) {
    return;
  }
  for (const Role side : kSides) {
    auto& source = pair.operands[side]->source;
    source = std::make_shared<MemorySource>(
        pair.types.of[side], Bytes{source->strided()->origin, source}, source->memory());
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
