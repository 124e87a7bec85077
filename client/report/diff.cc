#include "client/report/diff.h"

#include <cmath>
#include <deque>
#include <map>

#include "absl/strings/str_join.h"
#include "base/arithmetic.h"
#include "client/report/json_reader.h"
#include "client/report/limits.h"
#include "client/report/phrases.h"

namespace tensorcmp {
namespace {

constexpr int kDiffFormatVersion = 1;
constexpr double kLeastDriftedShare = 0.01;

// Holds what a diff needs of a tensor, or of a gate on the total.
struct Standing {
  std::string name;
  v1::Verdict verdict = v1::VERDICT_UNSPECIFIED;
  std::vector<LimitUse> uses;
  bool lacks_actual = false;
  bool has_new_non_finite = false;
  size_t limits_hash = 0;
  std::string remarks;
};

// Hashes the options that decide a verdict, without those that follow from the data.
size_t HashOfLimits(v1::Options options) {
  options.clear_listing();
  options.clear_explain();
  if (options.has_atol_rms()) options.clear_atol();
  return std::hash<std::string>()(options.SerializeAsString());
}

Standing StandingOf(const v1::Summary& summary) {
  Phrases remarks = Remarks(summary);
  if (summary.mismatch_count() > 0)
    remarks.insert(remarks.begin(), MismatchText(summary) + " mismatch");
  const bool is_missing = std::ranges::count(summary.reasons(), v1::REASON_MISSING) > 0;
  return {
      summary.name().empty() ? NameText(summary) : summary.name(),
      summary.verdict(),
      LimitUses(summary),
      is_missing && summary.actual_dtype() == v1::DATA_TYPE_UNSPECIFIED,
      HasNewNonFinite(summary),
      summary.has_options() ? HashOfLimits(summary.options()) : 0,
      summary.has_error() ? Printable(summary.error().message()) : absl::StrJoin(remarks, ", ")};
}

Standing StandingOf(const v1::GateResult& gate) {
  return {.name = gate.gate(),
          .verdict = gate.passed() ? v1::VERDICT_PASS : v1::VERDICT_FAIL,
          .uses = LimitUses(gate),
          .remarks = GateText(gate)};
}

std::optional<double> ShareOf(const Standing& standing, const std::string& limit) {
  const auto found = std::ranges::find(standing.uses, limit, &LimitUse::limit);
  return found == standing.uses.end() ? std::nullopt : std::optional(found->share);
}

class Differ {
 public:
  explicit Differ(double drift) : drift_(drift) {}

  void AddOld(Standing standing) {
    standing.remarks = {};
    // A name that is repeated, as the API allows, is matched in order.
    waiting_.emplace(standing.name, old_.size());
    old_.push_back(std::move(standing));
  }

  void AddNew(const Standing& now, bool is_tensor) {
    const auto found = waiting_.lower_bound(now.name);
    const bool is_known = found != waiting_.end() && found->first == now.name;
    const Standing before = is_known ? std::exchange(old_[found->second], {}) : Standing();
    if (is_known) waiting_.erase(found);

    const LimitUse* shown = nullptr;
    bool has_grown = false;
    for (const LimitUse& use : now.uses) {
      const bool grew = HasGrown(ShareOf(before, use.limit), use.share);
      // Where the verdict is the same, what has grown matters more than what is largest.
      const bool leads = grew && before.verdict == now.verdict;
      if (shown == nullptr || std::pair(leads, use.share) > std::pair(has_grown, shown->share)) {
        shown = &use, has_grown = leads;
      }
    }
    const v1::ChangeKind kind = KindOf(before, now, has_grown);
    if (kind != v1::CHANGE_KIND_UNSPECIFIED) return Add(kind, before, now, shown);
    if (is_tensor) ++(now.verdict == v1::VERDICT_PASS ? still_passing_ : still_failing_);
  }

  // Call this after the last new tensor. A gate that is no longer given is no loss.
  void AddVanished() {
    for (const Standing& before : old_) {
      if (before.verdict == v1::VERDICT_UNSPECIFIED) continue;
      Add(v1::CHANGE_KIND_VANISHED, before,
          {.name = before.name, .remarks = "the new report lacks it"}, nullptr);
    }
    old_.clear(), waiting_.clear();
  }

  v1::Diff Finish() {
    std::ranges::stable_sort(changes_, {}, [](const Ranked& ranked) {
      return std::pair(ranked.change.kind(), -ranked.badness);
    });
    v1::Diff diff;
    diff.set_regressed(!changes_.empty() &&
                       changes_.front().change.kind() <= v1::CHANGE_KIND_VANISHED);
    for (Ranked& ranked : changes_) *diff.add_changes() = std::move(ranked.change);
    diff.set_still_passing_count(still_passing_);
    diff.set_still_failing_count(still_failing_);
    diff.set_format_version(kDiffFormatVersion);
    return diff;
  }

 private:
  struct Ranked {
    v1::Change change;
    double badness;
  };

  bool HasGrown(std::optional<double> before, double now) const {
    if (!before || now < kLeastDriftedShare) return false;
    return now - *before > drift_ * (*before < 1 ? std::min(*before, 1 - *before) : *before);
  }

  static v1::ChangeKind KindOf(const Standing& before, const Standing& now, bool has_grown) {
    const bool is_known = before.verdict != v1::VERDICT_UNSPECIFIED;
    if (is_known && now.lacks_actual && !before.lacks_actual) return v1::CHANGE_KIND_VANISHED;
    if (now.verdict != before.verdict) {
      if (now.verdict == v1::VERDICT_FAIL) return v1::CHANGE_KIND_NEWLY_FAILS;
      if (now.verdict == v1::VERDICT_ERROR) return v1::CHANGE_KIND_NEWLY_ERRS;
      return is_known ? v1::CHANGE_KIND_NEWLY_PASSES : v1::CHANGE_KIND_APPEARED;
    }
    if (now.verdict == v1::VERDICT_PASS)
      return has_grown ? v1::CHANGE_KIND_DRIFTED : v1::CHANGE_KIND_UNSPECIFIED;
    const bool is_worse = has_grown || (now.has_new_non_finite && !before.has_new_non_finite);
    return is_worse ? v1::CHANGE_KIND_WORSE : v1::CHANGE_KIND_UNSPECIFIED;
  }

  void Add(v1::ChangeKind kind, const Standing& before, const Standing& now,
           const LimitUse* shown) {
    v1::Change change;
    change.set_kind(kind);
    change.set_name(now.name);
    change.set_old_verdict(before.verdict);
    change.set_new_verdict(now.verdict);
    if (shown != nullptr) {
      change.set_limit(shown->limit);
      change.set_new_share(shown->share);
      if (const std::optional<double> share = ShareOf(before, shown->limit))
        change.set_old_share(*share);
    }
    Phrases remarks = {now.remarks};
    if (before.verdict == v1::VERDICT_UNSPECIFIED && now.verdict != v1::VERDICT_PASS) {
      remarks.emplace_back("the old report lacks it");
    }
    if (before.limits_hash != 0 && now.limits_hash != 0 && before.limits_hash != now.limits_hash) {
      remarks.emplace_back("its options have changed");
    }
    std::erase(remarks, "");
    change.set_remarks(absl::StrJoin(remarks, ", "));
    const double badness = kind == v1::CHANGE_KIND_DRIFTED ? change.new_share()
                           : now.has_new_non_finite        ? HUGE_VAL
                                                           : LargestShare(now.uses, now.verdict);
    changes_.push_back({std::move(change), badness});
  }

  const double drift_;
  std::deque<Standing> old_;  // One that has been matched is left empty.
  std::multimap<std::string, size_t> waiting_;
  std::vector<Ranked> changes_;
  int64_t still_passing_ = 0, still_failing_ = 0;
};

}  // namespace

absl::StatusOr<v1::Diff> DiffReports(const ReportView& before, const ReportView& after,
                                     double drift) {
  const DefaultArithmetic arithmetic;
  if (!(drift >= 0)) return Invalid("the drift is ", Shortest(drift), "; it must be 0 or more");
  TENSORCMP_RETURN_IF_ERROR(Within("the old report", CheckHasResults(before)));
  TENSORCMP_RETURN_IF_ERROR(Within("the new report", CheckHasResults(after)));
  const v1::Shard &old_shard = before.head().shard(), &new_shard = after.head().shard();
  if (old_shard.index() != new_shard.index() || old_shard.count() != new_shard.count()) {
    return Invalid(
        "a report is one shard, and the other is not the same one; merge the shards first");
  }
  Differ differ(drift);
  before.ForEach([&](size_t, const v1::Summary& summary) { differ.AddOld(StandingOf(summary)); });
  after.ForEach(
      [&](size_t, const v1::Summary& summary) { differ.AddNew(StandingOf(summary), true); });
  differ.AddVanished();
  for (const v1::GateResult& gate : before.head().total().gates()) differ.AddOld(StandingOf(gate));
  for (const v1::GateResult& gate : after.head().total().gates())
    differ.AddNew(StandingOf(gate), false);
  TENSORCMP_RETURN_IF_ERROR(before.status());
  TENSORCMP_RETURN_IF_ERROR(after.status());
  v1::Diff diff = differ.Finish();
  if (!before.head().runs().empty()) *diff.mutable_old_run() = before.head().runs(0);
  if (!after.head().runs().empty()) *diff.mutable_new_run() = after.head().runs(0);
  return diff;
}

}  // namespace tensorcmp
