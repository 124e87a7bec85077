// Makes tensors of a saved run the new reference.
#include <unistd.h>

#include <deque>
#include <filesystem>
#include <iostream>
#include <set>

#include "absl/strings/ascii.h"
#include "client/cli/commands.h"
#include "client/formats/reference_update.h"
#include "client/lib/job.h"
#include "client/report/json_reader.h"
#include "client/report/table.h"

namespace tensorcmp {
namespace {

using Choice = ReferenceUpdate::Choice;

// Holds one job of the report, opened again as its run had it.
struct ReopenedJob {
  std::string prefix;  // The report has this before the names of its tensors.
  std::string directory;
  Pairing pairing;
  ReferenceUpdate update;
};

std::string FormText(const HeapOptional<Tensor>& tensor) {
  return tensor ? absl::StrCat(Info(tensor->type).name, " ", DimsText(tensor->shape)) : "";
}

// Counts the NaNs and infinities of actual that the reference does not have in the same place. The
// report's counts will not do, since they leave out masked elements and do not show moves.
absl::StatusOr<int64_t> CountNewNonFinite(const TensorPair& pair, Client& client) {
  if (!pair.actual || (!IsFloat(pair.actual->type) && !IsComplex(pair.actual->type) &&
                       pair.actual->quantization == nullptr))
    return 0;
  const bool is_alike =
      pair.expected && pair.expected->fault.ok() && pair.expected->shape == pair.actual->shape;
  const TensorPair sides{pair.name, pair.actual, is_alike ? pair.expected : pair.actual};
  v1::Options options;
  options.set_rule(v1::RULE_NONE);
  options.add_require("finiteCount>=0");
  options.set_equal_nan(true);
  TENSORCMP_ASSIGN_OR_RETURN(const Report report, client.Compare({&sides, 1}, options));
  const v1::Summary& s = report.summaries(0);
  if (s.has_error()) return Invalid(s.error().message());
  const int64_t in_actual = s.actual_nan_count() + s.actual_inf_count();
  const int64_t only_in_expected = s.element_count() - s.finite_count() - in_actual;
  return is_alike ? s.mismatch_count() - only_in_expected : in_actual;
}

absl::Status Enter(const std::string& directory) {
  if (chdir(directory.c_str()) == 0) return absl::OkStatus();
  return Within("the run's folder " + directory, LastError());
}

class Approval {
 public:
  Approval(const ApproveCommand& command, const ReportView& report)
      : command_(command), report_(report) {}

  absl::StatusOr<ExitStatus> Run() {
    TENSORCMP_RETURN_IF_ERROR(ChooseTensors());
    for (const v1::InputFile& file : report_.head().files()) recorded_.insert(StampOf(file));
    std::set<std::string_view> opened;
    for (const v1::Run& run : report_.head().runs()) {
      if (opened.insert(run.job()).second) TENSORCMP_RETURN_IF_ERROR(Reopen(run));
    }
    for (const auto& [name, choice] : choices_) {
      if (choice != Choice::kChosen || found_.contains(name)) continue;
      return Invalid("tensor ", Quoted(name),
                     " is in no run that the report can repeat; run compare again with --json");
    }
    TENSORCMP_ASSIGN_OR_RETURN(const int64_t count, ShowChanges());
    if (count == 0) return Say("there is nothing to approve");
    if (!command_.yes) TENSORCMP_RETURN_IF_ERROR(Confirm());
    for (ReopenedJob& job : jobs_) {
      TENSORCMP_RETURN_IF_ERROR(Enter(job.directory));
      TENSORCMP_RETURN_IF_ERROR(job.update.Stage());
    }
    // The question and the writing both take time.
    for (const std::string& path : read_paths_) TENSORCMP_RETURN_IF_ERROR(CheckUnchanged(path));
    for (ReopenedJob& job : jobs_) {
      TENSORCMP_RETURN_IF_ERROR(Enter(job.directory));
      TENSORCMP_RETURN_IF_ERROR(job.update.Commit());
    }
    return Say(absl::StrCat("approved ", CountText(count), count == 1 ? " tensor" : " tensors"));
  }

 private:
  static absl::StatusOr<ExitStatus> Say(const std::string& line) {
    TENSORCMP_RETURN_IF_ERROR(PrintText(line + "\n"));
    return kPassed;
  }

  static std::string StampOf(const v1::InputFile& file) {
    return absl::StrCat(file.size_bytes(), " ", file.modified_nanos(), " ", file.path());
  }

  // Without patterns it takes the failures, except that it removes nothing.
  absl::Status ChooseTensors() {
    std::set<std::string_view> unmatched(command_.only.begin(), command_.only.end());
    std::vector<std::string> left, refused;
    report_.ForEach([&](size_t, const v1::Summary& summary) {
      bool is_named = false;
      for (const std::string& pattern : command_.only) {
        if (MatchesGlob(pattern, summary.name())) is_named = true, unmatched.erase(pattern);
      }
      const bool lacks_actual = summary.actual_dtype() == v1::DATA_TYPE_UNSPECIFIED;
      if (is_named) {
        choices_[summary.name()] = Choice::kChosen;
        if (summary.has_error()) refused.push_back(summary.name());
      } else if (command_.only.empty() && (summary.has_error() || lacks_actual)) {
        left.push_back(summary.name());
      } else if (command_.only.empty()) {
        choices_[summary.name()] =
            summary.verdict() == v1::VERDICT_FAIL ? Choice::kChosen : Choice::kMayFollow;
      }
    });
    if (!unmatched.empty())
      return Invalid("no tensor of the report matches ", Quoted(*unmatched.begin()));
    if (!refused.empty())
      return Invalid(QuotedList(refused), " could not be compared, and so cannot be approved");
    if (!left.empty()) {
      std::cerr << "note: left as they are, since actual lacks them or they could not be compared: "
                << QuotedList(left) << "; --only removes one that actual lacks\n";
    }
    return report_.status();
  }

  absl::Status CheckUnchanged(const std::string& path) const {
    const absl::StatusOr<v1::InputFile> file = DescribeFile(path);
    if (file.ok() && recorded_.contains(StampOf(*file))) return absl::OkStatus();
    return Invalid(
        path, " is not as it was in the run: ",
        file.ok() ? "it is new, or has another size or modification time" : file.status().message(),
        "; compare again, and approve that report");
  }

  absl::Status Reopen(const v1::Run& run) {
    const std::string prefix = run.job().empty() ? "" : run.job() + "/";
    const auto is_chosen = [&](const auto& entry) {
      return entry.second == Choice::kChosen && entry.first.starts_with(prefix);
    };
    if (run.arguments().empty() || std::ranges::none_of(choices_, is_chosen))
      return absl::OkStatus();
    ReopenedJob& job = jobs_.emplace_back(prefix, run.directory());
    TENSORCMP_RETURN_IF_ERROR(Enter(job.directory));
    CompareCommand compare;
    TENSORCMP_RETURN_IF_ERROR(
        Within("the run's arguments",
               ParseCompareFlags({run.arguments().begin(), run.arguments().end()}, compare)));
    // A policy may say how the tensors are made.
    if (compare.policy &&
        (!compare.policy->ok() || (*compare.policy)->sha256 != run.policy_sha256())) {
      return Invalid(run.policy(),
                     " is not as it was in the run; compare again, and approve that report");
    }
    absl::Status unchanged;
    absl::StatusOr<Pairing> pairing =
        OpenPairs(compare.inputs, [&](auto, const std::string& path, bool) {
          if (std::error_code ignored; std::filesystem::is_directory(path, ignored)) return;
          unchanged.Update(CheckUnchanged(path));
          read_paths_.push_back(std::filesystem::absolute(path));
        });
    TENSORCMP_RETURN_IF_ERROR(unchanged);
    TENSORCMP_ASSIGN_OR_RETURN(job.pairing, std::move(pairing));

    const std::vector<TensorPair*> pairs = job.pairing.AllPairs();
    std::vector<Choice> choices(pairs.size(), Choice::kKept);
    for (size_t i = 0; i < job.pairing.pairs.size(); ++i) {  // These come first.
      const auto found = choices_.find(prefix + AsUtf8(pairs[i]->name));
      if (found == choices_.end()) continue;
      choices[i] = found->second;
      found_.insert(found->first);
    }
    const InputFlags& in = compare.inputs;
    if (!in.pairing.assemblies[kExpected].empty()) {
      return Invalid(
          "the policy makes the reference's tensors from others, so they cannot be written back");
    }
    TENSORCMP_RETURN_IF_ERROR(
        job.update.Plan({{{in.paths[kActual].value_or(""), in.HintsFor(kActual)},
                          {in.paths[kExpected].value_or(""), in.HintsFor(kExpected)}}},
                        pairs, choices,
                        in.pairing.reshape || !in.pairing.permutation.empty() ||
                            !in.pairing.assemblies[kActual].empty()));
    return ClaimPaths(job);
  }

  // A second job would write its files over those of the first.
  absl::Status ClaimPaths(const ReopenedJob& job) {
    for (const ReferenceUpdate::Change& change : job.update.changes()) {
      for (const std::string& path : {change.path, job.update.manifest_path()}) {
        if (path.empty()) continue;
        const auto owner = owners_.emplace(std::filesystem::weakly_canonical(path), &job).first;
        if (owner->second != &job)
          return Invalid("two jobs would change ", path, "; approve one at a time with --only");
      }
    }
    return absl::OkStatus();
  }

  // Returns how many tensors would change.
  absl::StatusOr<int64_t> ShowChanges() const {
    const std::unique_ptr<Client> client = MakeLocalClient(MakeCpuBackend());
    std::vector<TableRow> rows;
    std::vector<std::string> non_finite, manifests;
    for (const ReopenedJob& job : jobs_) {
      TENSORCMP_RETURN_IF_ERROR(Enter(job.directory));
      for (const auto& [pair, path, replaces_file] : job.update.changes()) {
        TENSORCMP_ASSIGN_OR_RETURN(const int64_t count, CountNewNonFinite(*pair, *client));
        if (count > 0) non_finite.push_back(job.prefix + pair->name);
        const std::string before = FormText(pair->expected), after = FormText(pair->actual);
        rows.push_back({!pair->actual     ? "remove"
                        : !pair->expected ? "add"
                                          : "replace",
                        Printable(job.prefix + pair->name),
                        before.empty() || after.empty() || before == after
                            ? std::max(before, after)
                            : absl::StrCat(before, " -> ", after),
                        Printable(path) + (replaces_file ? " (the whole file)" : ""),
                        count > 0 ? CountText(count) + " new NaN or inf" : ""});
      }
      if (!job.update.changes().empty() && !job.update.manifest_path().empty())
        manifests.push_back(job.update.manifest_path());
    }
    if (rows.empty()) return 0;
    std::string text;
    WriteTable(
        "lllll", {"change", "tensor", "type", "file", "notes"},
        [&](AddTableRow add) { std::ranges::for_each(rows, add); },
        [&](std::string_view line) { absl::StrAppend(&text, line, "\n"); });
    for (const std::string& path : manifests)
      absl::StrAppend(&text, "and the hashes in ", Printable(path), "\n");
    TENSORCMP_RETURN_IF_ERROR(PrintText(text));
    if (non_finite.empty() || command_.allow_nan) return std::ssize(rows);
    return Invalid("nothing was changed: ", QuotedList(non_finite),
                   " would bring new NaNs or infinities; if that is right, give --allow-nan");
  }

  static absl::Status Confirm() {
    if (isatty(STDIN_FILENO) == 0)
      return Invalid("nothing was changed; give --yes to make these changes");
    std::cerr << "Make these changes? [y/N] " << std::flush;
    std::string answer;
    std::getline(std::cin, answer);
    answer = absl::AsciiStrToLower(absl::StripAsciiWhitespace(answer));
    return answer == "y" || answer == "yes" ? absl::OkStatus() : Invalid("nothing was changed");
  }

  const ApproveCommand& command_;
  const ReportView& report_;
  std::map<std::string, Choice> choices_;  // A name that it lacks is kept.
  std::set<std::string> found_, recorded_;
  std::vector<std::string> read_paths_;
  std::map<std::string, const ReopenedJob*> owners_;
  std::deque<ReopenedJob> jobs_;
};

}  // namespace

absl::StatusOr<ExitStatus> RunApprove(const ApproveCommand& command) {
  Results report(Results::Storage::kOnDisk);
  TENSORCMP_RETURN_IF_ERROR(ReadReportFile(command.path, report));
  TENSORCMP_RETURN_IF_ERROR(Within(command.path, CheckHasResults(report)));
  return Approval(command, report).Run();
}

}  // namespace tensorcmp
