#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "base/text.h"
#include "client/cli/child.h"
#include "client/cli/commands.h"
#include "client/cli/words.h"
#include "client/formats/content.h"
#include "client/report/phrases.h"
#include "core/tensor/roles.h"

namespace tensorcmp {
namespace {

namespace fs = std::filesystem;
using absl::StrCat;
using Words = std::vector<std::string>;

absl::Status FolderError(const fs::path& path, const std::error_code& error) {
  return error ? absl::ErrnoToStatus(error.value(), "cannot make " + path.native())
               : absl::OkStatus();
}

// The folder is always new, so that no earlier output can pass for this run's, or be overwritten.
absl::StatusOr<fs::path> MakeNewFolder(const fs::path& parent, uint64_t seed) {
  std::error_code error;
  fs::create_directories(parent, error);
  TENSORCMP_RETURN_IF_ERROR(FolderError(parent, error));
  for (int64_t number = 1;; ++number) {
    fs::path path = parent / StrCat("seed-", seed, number > 1 ? StrCat(".", number) : "");
    if (fs::create_directory(path, error)) return path;
    if (error != std::errc::file_exists) TENSORCMP_RETURN_IF_ERROR(FolderError(path, error));
  }
}

// Returns the last line that a command printed, as a suffix for a message.
std::string LastLine(const std::string& log) {
  const absl::StatusOr<Content> content = Content::OfFile(log);
  if (!content.ok()) return "";
  const int64_t size = std::min<int64_t>(content->size(), 300);
  const std::string tail = content->ReadText(content->size() - size, size).value_or("");
  const std::string_view text = absl::StripTrailingAsciiWhitespace(tail);
  return text.empty() ? "" : StrCat("; its last line is: ", text.substr(text.rfind('\n') + 1));
}

std::string RepeatCommand(const Words& command_line, uint64_t seed) {
  Words words;
  for (size_t i = 0; i < command_line.size(); ++i) {
    const std::string& word = command_line[i];
    if (word == "--seed" || word == "--seeds") {
      ++i;
    } else if (!word.starts_with("--seed=") && !word.starts_with("--seeds=")) {
      words.push_back(word);
    }
  }
  words.insert(std::ranges::find(words, "--"), {"--seed", StrCat(seed), "--seeds", "1"});
  return JoinWords(words);
}

class Fuzzer {
 public:
  explicit Fuzzer(const FuzzCommand& command) : command_(command) {}

  absl::Status Run() {
    for (const Role side : kSides) {
      TENSORCMP_ASSIGN_OR_RETURN(words_[side], SplitWords(command_.commands[side]));
    }
    TENSORCMP_RETURN_IF_ERROR(CheckFlags(command_.compare));
    const uint64_t first = command_.generate.seed;
    if (command_.seeds == 0) return Invalid("--seeds is 0, which would check nothing");
    if (first + (command_.seeds - 1) < first)
      return Invalid("--seed and --seeds go past the last seed");
    const auto start = std::chrono::steady_clock::now();
    // After an error, the other seeds would most likely only crash or hang as well.
    for (uint64_t i = 0; i < command_.seeds && verdict() != v1::VERDICT_ERROR; ++i) {
      TENSORCMP_RETURN_IF_ERROR(RunSeed(first + i));
    }
    all_.mutable_head().set_format_version(kReportFormatVersion);
    all_.set_seconds(
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    if (verdict() != v1::VERDICT_PASS || has_data_) return absl::OkStatus();
    return Invalid(
        "on every seed, all that the command for expected wrote is zero, NaN or infinite, so the "
        "seeds tested nothing; check that command, or choose recipes for --input that suit it");
  }

  const Results& results() const { return all_; }

  std::string TotalLine() const {
    return StrCat("\n", VerdictText(verdict(), {}), "  ", CountText(passed_), " of ",
                  CountText(ran_), ran_ == 1 ? " seed" : " seeds", " passed\n");
  }

 private:
  v1::Verdict verdict() const { return all_.head().verdict(); }

  absl::Status WriteInputs(const fs::path& folder, uint64_t seed) const {
    GenerateCommand generate = command_.generate;
    generate.path = command_.input_format == "safetensors" ? folder / "inputs.safetensors" : folder;
    generate.seed = seed;
    generate.is_raw = command_.input_format == "raw";
    return RunGenerate(generate).status();
  }

  absl::Status RunSide(Role side, const fs::path& folder, uint64_t seed) const {
    // The paths are absolute, since a command may change its working folder.
    const fs::path in = fs::absolute(folder / "inputs"),
                   out = fs::absolute(folder / kRoleNames[side]);
    std::error_code error;
    fs::create_directory(out, error);
    TENSORCMP_RETURN_IF_ERROR(FolderError(out, error));
    Words words = words_[side];
    const auto names_folder = [](const std::string& word) {
      return absl::StrContains(word, "{in}") || absl::StrContains(word, "{out}");
    };
    if (std::ranges::none_of(words, names_folder)) words.insert(words.end(), {"{in}", "{out}"});
    for (std::string& word : words) {
      absl::StrReplaceAll(
          {{"{in}", in.native()}, {"{out}", out.native()}, {"{seed}", StrCat(seed)}}, &word);
    }
    const std::string log = out.native() + ".log";
    absl::Status status = RunChild(words, log, command_.timeout);
    if (status.ok() && fs::is_empty(out, error))
      status = Invalid("wrote nothing into its folder, {out}");
    if (status.ok()) return status;
    return {status.code(),
            StrCat("the command for ", kRoleNames[side], " ", status.message(), LastLine(log))};
  }

  // Returns an error only for this program's own failures. The commands' go into the report.
  absl::StatusOr<Report> Compare(const fs::path& folder, uint64_t seed) const {
    CompareCommand compare = command_.compare;
    TENSORCMP_RETURN_IF_ERROR(WriteInputs(folder / "inputs", seed));
    for (const Role side : kSides) {
      const absl::Status status = RunSide(side, folder, seed);
      // The inputs are written again, since the command may have changed them.
      TENSORCMP_RETURN_IF_ERROR(WriteInputs(folder / "inputs", seed));
      if (!status.ok()) return FailureReport(status);
      compare.inputs.paths[side] = folder / kRoleNames[side];
    }
    absl::StatusOr<Report> report = CompareFiles(compare);
    return report.ok() ? *std::move(report) : FailureReport(report.status());
  }

  absl::Status RunSeed(uint64_t seed) {
    std::error_code ignored;
    const bool had_parent = fs::exists(command_.keep, ignored);
    TENSORCMP_ASSIGN_OR_RETURN(const fs::path folder, MakeNewFolder(command_.keep, seed));
    absl::StatusOr<Report> report = Compare(folder, seed);
    const bool passed = report.ok() && report->verdict() == v1::VERDICT_PASS;
    const bool keeps = report.ok() && (!passed || command_.keep_all);
    if (!keeps) fs::remove_all(folder, ignored);
    if (!keeps && !had_parent) fs::remove(command_.keep, ignored);
    TENSORCMP_RETURN_IF_ERROR(report.status());

    Words lines;
    if (keeps) lines.push_back("kept in " + Printable(folder.native()));
    if (!passed) lines.push_back("to repeat it: " + RepeatCommand(command_.command_line, seed));
    const bool prints_text = command_.compare.output.is_text();
    if (prints_text) TENSORCMP_RETURN_IF_ERROR(Print(*report, seed, lines));
    ++ran_, passed_ += passed ? 1 : 0;
    Merge(*std::move(report), StrCat("seed ", seed, ": "), prints_text ? Words() : lines);
    return absl::OkStatus();
  }

  // Only the first failure is shown in full.
  absl::Status Print(const Report& report, uint64_t seed, const Words& lines) const {
    const auto& summaries = report.summaries();
    const auto failed =
        summaries.size() - std::ranges::count(summaries, v1::VERDICT_PASS, &v1::Summary::verdict);
    std::string text = StrCat("seed ", seed, ": ");
    if (report.verdict() == v1::VERDICT_PASS) {
      text += "passed\n";
    } else if (passed_ == ran_ || report.verdict() == v1::VERDICT_ERROR) {
      absl::StrAppend(&text, "failed\n", TextReport(report, TerminalStyle()));
    } else {
      absl::StrAppend(&text, "failed in ", failed, " of ", summaries.size(), " tensors\n");
    }
    for (const std::string& line : lines) absl::StrAppend(&text, "  ", line, "\n");
    return PrintText(text);
  }

  void Merge(Report report, const std::string& prefix, const Words& notes) {
    Report& head = all_.mutable_head();
    head.set_verdict(std::max(head.verdict(), report.verdict()));
    for (v1::Summary& summary : *report.mutable_summaries()) {
      summary.set_pair_id(static_cast<int64_t>(all_.size()));
      summary.set_name(prefix + summary.name());
      if (summary.has_error()) summary.mutable_error()->mutable_message()->insert(0, prefix);
      has_data_ |= summary.metrics().expected_rms() > 0;
      all_.Put(all_.size(), std::move(summary));
    }
    for (v1::GateResult gate : report.total().gates()) {
      gate.set_gate(prefix + gate.gate());
      *head.mutable_total()->add_gates() = std::move(gate);
    }
    if (ran_ == 1) *head.mutable_notes() = report.notes();  // Later seeds would repeat them.
    for (const std::string& note : notes) head.add_notes(prefix + note);
  }

  const FuzzCommand& command_;
  std::array<Words, 2> words_;
  Results all_{Results::Storage::kOnDisk};
  bool has_data_ = false;
  int64_t ran_ = 0, passed_ = 0;
};

}  // namespace

absl::StatusOr<ExitStatus> RunFuzz(const FuzzCommand& command) {
  const OutputFlags& output = command.compare.output;
  TENSORCMP_RETURN_IF_ERROR(ClaimReportFiles(output.files, command.compare.NamedPaths()));
  Fuzzer fuzzer(command);
  TENSORCMP_RETURN_IF_ERROR(fuzzer.Run());
  return OutputReport(fuzzer.results(), output, output.is_text() ? fuzzer.TotalLine() : "");
}

}  // namespace tensorcmp
