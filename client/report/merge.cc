#include "client/report/merge.h"

#include <filesystem>
#include <numeric>
#include <ranges>

#include "absl/strings/str_join.h"
#include "base/arithmetic.h"
#include "base/text.h"
#include "client/lib/job.h"
#include "client/lib/recorded_run.h"
#include "client/report/json_reader.h"

namespace tensorcmp {
namespace {

void CopySummary(const ReportView& from, size_t index, v1::Summary summary, Results& to) {
  const size_t at = to.size();
  summary.clear_mismatches();
  from.ForEachBatch(index, [&](const Mismatches& batch) { to.AddMismatches(at, batch); });
  to.Put(at, std::move(summary));
}

std::string JobOf(const std::string& path, const Report& head) {
  const bool is_one_job = !head.runs().empty() && head.runs(0).job().empty();
  const std::string label = is_one_job ? LabelOf(head.runs(0), "job") : "";
  return !label.empty() || head.has_shard() ? label : AsUtf8(std::filesystem::path(path).stem());
}

std::string ShardText(const v1::Shard& shard) {
  return ShardChoice{shard.index(), shard.count()}.text();
}

absl::StatusOr<std::vector<Gate>> ParseTotalGates(const auto& texts) {
  std::vector<Gate> gates;
  for (const std::string& text : texts) {
    TENSORCMP_ASSIGN_OR_RETURN(gates.emplace_back(), Gate::Parse(text));
    if (gates.back().is_total()) continue;
    return Invalid("the gate ", Quoted(text), " is not on the total; give it to compare");
  }
  return gates;
}

// Returns why a shard is not of the same job as `usual`, or "".
std::string WhyForeign(const v1::Shard& shard, const v1::Shard& usual, bool allow_copies) {
  if (shard.count() != usual.count()) return "it has another number of shards";
  if (shard.plan_sha256() != usual.plan_sha256() || shard.pair_count() != usual.pair_count()) {
    return "it has other tensors, options or references";
  }
  if (allow_copies || shard.files_sha256() == usual.files_sha256()) return "";
  return "its files have other sizes or times, so it may be left from another run; if each worker "
         "has its own copies, give --allow-copies";
}

}  // namespace

absl::Status Merger::AddFile(const std::string& path) {
  Results report(Results::Storage::kOnDisk);
  TENSORCMP_RETURN_IF_ERROR(ReadReportFile(path, report));
  return Add(path, report);
}

absl::Status Merger::Add(const std::string& path, const ReportView& report) {
  if (const absl::Status status = CheckHasResults(report); !status.ok()) {
    unfinished_.emplace_back(Within(path, status).message());
    return absl::OkStatus();
  }
  const Report& head = report.head();
  const v1::Shard& shard = head.shard();
  if (head.has_shard() &&
      (shard.index() < 0 || shard.index() >= shard.count() || shard.count() > kMaxShards)) {
    return Invalid(path, ": it is damaged: there is no shard ", ShardText(shard));
  }
  Part& part = jobs_[JobOf(path, head)].emplace_back(path, Report(), all_.size(), report.size());
  part.head.set_verdict(head.verdict());
  *part.head.mutable_total() = head.total();
  *part.head.mutable_notes() = head.notes();
  *part.head.mutable_runs() = head.runs();
  if (head.has_shard()) *part.head.mutable_shard() = shard;
  for (const v1::InputFile& file : head.files()) {
    if (known_files_.insert(file.SerializeAsString()).second) *files_.Add() = file;
  }
  report.ForEach(
      [&](size_t i, const v1::Summary& summary) { CopySummary(report, i, summary, all_); });
  return report.status();
}

absl::Status Merger::CheckJobs(const MergeOptions& options) const {
  std::set<std::string_view> listed;
  std::vector<std::string> missing;
  for (const std::string& job : options.jobs) {
    if (!listed.insert(job).second) return Invalid("the job ", Quoted(job), " is listed twice");
    if (!jobs_.contains(job)) missing.push_back(job);
  }
  for (const auto& [job, parts] : jobs_) {
    const Part& part = parts.front();
    if (!listed.empty() && !listed.contains(job)) {
      return Invalid(part.path, ": ",
                     job.empty() ? "its job has no name; give compare --label job=NAME"
                                 : "its job " + Quoted(job) + " is not on the list");
    }
    if (!listed.empty() || jobs_.size() == 1 || !part.head.has_shard()) continue;
    const Part& other =
        (job == jobs_.begin()->first ? *jobs_.rbegin() : *jobs_.begin()).second.front();
    return Invalid(other.path, " is foreign to the job of ", part.path,
                   "; to merge several jobs, list them with --job or --jobs");
  }
  if (missing.empty()) return absl::OkStatus();
  return Invalid("no report has come for the job ", QuotedList(missing));
}

absl::StatusOr<std::vector<size_t>> Merger::OrderOf(Parts& parts,
                                                    const MergeOptions& options) const {
  const auto whole = std::ranges::find_if(parts, [](const Part& p) { return !p.head.has_shard(); });
  if (whole != parts.end()) {
    if (parts.size() > 1) {
      return Invalid(parts[whole == parts.begin() ? 1 : 0].path, " repeats the job that ",
                     whole->path,
                     " has whole; a job is named by --label job=NAME, or else by its file");
    }
    std::vector<size_t> order(whole->size);
    std::iota(order.begin(), order.end(), whole->first);
    return order;
  }
  // The foreign shard is the one that differs from most.
  std::map<std::string, std::vector<const Part*>> alike;
  for (const Part& part : parts) {
    const v1::Shard& s = part.head.shard();
    alike[absl::StrCat(s.count(), s.plan_sha256(), options.allow_copies ? "" : s.files_sha256())]
        .push_back(&part);
  }
  const auto sizes = [](const auto& entry) { return entry.second.size(); };
  const Part& usual = *std::ranges::max_element(alike, {}, sizes)->second.front();
  const v1::Shard job = usual.head.shard();
  std::map<int, const Part*> by_index;
  for (const Part& part : parts) {
    const v1::Shard& shard = part.head.shard();
    if (const std::string why = WhyForeign(shard, job, options.allow_copies); !why.empty()) {
      return Invalid(part.path, ": shard ", ShardText(shard), " is foreign to ", usual.path, ": ",
                     why);
    }
    if (const auto [first, is_new] = by_index.emplace(shard.index(), &part); !is_new) {
      return Invalid("shard ", ShardText(shard), " is repeated, in ", first->second->path, " and ",
                     part.path);
    }
  }
  std::vector<std::string> missing;
  for (int index = 0; index < job.count(); ++index) {
    if (!by_index.contains(index)) missing.push_back(ShardChoice{index, job.count()}.text());
  }
  if (!missing.empty()) return Invalid("no report has come for shard ", QuotedList(missing));

  std::ranges::sort(parts, {}, [](const Part& part) { return part.head.shard().index(); });
  std::map<int64_t, size_t> by_id;
  size_t count = 0;
  for (const Part& part : parts) {
    for (size_t i = part.first; i < part.first + part.size; ++i, ++count)
      by_id[all_.summary(i)->pair_id()] = i;
  }
  if (count == 0 || by_id.size() != count || std::cmp_not_equal(count, job.pair_count())) {
    return Invalid("the shards do not hold each of the job's ", job.pair_count(),
                   " tensors once, so a report has been edited");
  }
  const auto places = std::views::values(by_id);
  return std::vector(places.begin(), places.end());
}

// `head` gathers the job's verdict, gates, notes and runs. With one job, `job` is empty.
absl::Status Merger::Append(const std::string& job, Parts& parts, const MergeOptions& options,
                            Results& results, Report& head) const {
  TENSORCMP_ASSIGN_OR_RETURN(const std::vector<size_t> order, OrderOf(parts, options));
  const std::string prefix = job.empty() ? "" : job + ": ";
  Totals totals;
  for (const size_t index : order) {
    v1::Summary summary = *all_.summary(index);
    totals.Add(summary);
    if (!job.empty()) {
      summary.set_pair_id(static_cast<int64_t>(results.size()));
      summary.set_name(absl::StrCat(job, "/", summary.name()));
      if (summary.has_error()) summary.mutable_error()->mutable_message()->insert(0, prefix);
    }
    CopySummary(all_, index, std::move(summary), results);
  }
  const Report& first = parts.front().head;
  TENSORCMP_ASSIGN_OR_RETURN(const std::vector<Gate> gates, ParseTotalGates(first.shard().gates()));
  const v1::Total total = first.has_shard() ? totals.Conclude(gates).total() : first.total();
  for (v1::GateResult gate : total.gates()) {
    gate.set_gate(prefix + gate.gate());
    if (!gate.passed()) head.set_verdict(std::max(head.verdict(), v1::VERDICT_FAIL));
    *head.mutable_total()->add_gates() = std::move(gate);
  }
  std::set<std::string_view> noted;
  for (const Part& part : parts) {
    head.set_verdict(std::max(head.verdict(), part.head.verdict()));
    for (const std::string& note : part.head.notes()) {
      if (noted.insert(note).second) head.add_notes(prefix + note);
    }
    for (v1::Run run : part.head.runs()) {
      if (!job.empty()) run.set_job(run.job().empty() ? job : absl::StrCat(job, "/", run.job()));
      *head.add_runs() = std::move(run);
    }
  }
  return absl::OkStatus();
}

absl::Status Merger::Finish(const MergeOptions& options, Results& results) {
  const DefaultArithmetic arithmetic;
  TENSORCMP_ASSIGN_OR_RETURN(const std::vector<Gate> gates, ParseTotalGates(options.require));
  absl::Status status = CheckJobs(options);
  std::vector<std::string> names = options.jobs;
  if (names.empty()) std::ranges::copy(std::views::keys(jobs_), std::back_inserter(names));
  // With a list, the names have their job before them however long it is, so that they last.
  const bool has_jobs = !options.jobs.empty() || names.size() > 1;
  Report head;
  for (size_t i = 0; i < names.size() && status.ok(); ++i) {
    status = Append(has_jobs ? names[i] : "", jobs_.at(names[i]), options, results, head);
    if (has_jobs) status = Within("job " + Quoted(names[i]), status);
  }
  if (!unfinished_.empty()) {
    return Invalid(
        status.message(), status.ok() ? "" : "; ", unfinished_.front(),
        unfinished_.size() > 1 ? absl::StrCat(" (and ", unfinished_.size() - 1, " more)") : "");
  }
  TENSORCMP_RETURN_IF_ERROR(status);
  if (names.empty()) return Invalid("there are no reports to merge");
  if (options.jobs.empty() && has_jobs) {
    head.add_notes(absl::StrCat("merged the jobs ", QuotedList(names),
                                "; only with a list, as by --jobs, is a missing one noticed"));
  }
  results.Conclude(gates);
  Report& merged = results.mutable_head();
  head.set_verdict(std::max(head.verdict(), merged.verdict()));
  merged.MergeFrom(head);
  merged.mutable_files()->Swap(&files_);
  TENSORCMP_RETURN_IF_ERROR(all_.status());
  return results.status();
}

}  // namespace tensorcmp
