#include "client/cli/report_files.h"

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "base/output_file.h"
#include "base/text.h"
#include "client/formats/companions.h"

namespace tensorcmp {
namespace {

namespace fs = std::filesystem;

// This is global because a process runs one command, which may fail at any point.
std::vector<ReportFile> claimed_files;

bool AreSameFile(const fs::path& a, const fs::path& b) {
  std::error_code ignored;
  if (fs::exists(a, ignored)) return fs::equivalent(a, b, ignored);
  const auto whole = [&](const fs::path& path) {
    return fs::weakly_canonical(fs::absolute(path, ignored), ignored);
  };
  return whole(a) == whole(b);
}

// A stream, such as a pipe or /dev/stdout, cannot be replaced and must be written only once.
bool IsStream(const std::string& path) {
  std::error_code ignored;
  return fs::exists(path, ignored) &&
         (!fs::is_regular_file(path, ignored) || AreSameFile(path, "/dev/stdout") ||
          AreSameFile(path, "/dev/stderr"));
}

absl::Status ReplaceFile(const ReportView& report, const ReportFile& to) {
  constexpr size_t kWriteBytes = 256 << 10;
  TENSORCMP_ASSIGN_OR_RETURN(OutputFile file, OutputFile::Replacing(to.path));
  std::string unwritten;
  absl::Status status;
  TENSORCMP_RETURN_IF_ERROR(to.format->Write(report, {}, [&](std::string_view piece) {
    if (unwritten.append(piece).size() < kWriteBytes) return;
    if (status.ok()) status = file.Append(unwritten);
    unwritten.clear();
  }));
  TENSORCMP_RETURN_IF_ERROR(status);
  TENSORCMP_RETURN_IF_ERROR(file.Append(unwritten));
  return file.Commit();
}

absl::Status WriteReport(const ReportView& report, const ReportFile& to) {
  if (std::error_code ignored; fs::path(to.path).has_parent_path()) {
    fs::create_directories(fs::path(to.path).parent_path(), ignored);
  }
  if (!IsStream(to.path) && ReplaceFile(report, to).ok()) return absl::OkStatus();
  // A file that is bind-mounted into a container cannot be replaced, so it is written in place.
  std::ofstream file(to.path, std::ios::binary);
  if (file) {
    TENSORCMP_RETURN_IF_ERROR(
        to.format->Write(report, {}, [&](std::string_view piece) { file << piece; }));
  }
  return file.flush() ? absl::OkStatus() : Within("cannot write " + to.path, LastError());
}

void ClaimOne(const ReportFile& file) {
  if (std::ranges::count(claimed_files, file.path, &ReportFile::path) > 0) return;
  claimed_files.push_back(file);
  if (IsStream(file.path)) return;
  const absl::Status unfinished = absl::AbortedError(
      "the run did not finish: it is still going, or a signal or a lost input has ended it");
  // If this fails, the last write will too.
  WriteReport(WholeReportView(FailureReport(unfinished)), file).IgnoreError();
}

}  // namespace

void ClaimReportFilesEarly(std::span<const std::string> arguments, bool reads_folders) {
  std::vector<ReportFile> files;
  std::vector<std::string> others;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const std::string& word = arguments[i];
    if (word == "--help" || word == "-h") return;
    const size_t sign = word.starts_with("--") ? word.find('=') : std::string::npos;
    const auto formats = ReportFormats().subspan(1);
    const auto format = std::ranges::find_if(formats, [&](const ReportFormat& each) {
      return word.substr(0, sign) == absl::StrCat("--", each.name);
    });
    const std::string value = sign == std::string::npos ? word : word.substr(sign + 1);
    if (format == formats.end() || std::ranges::count(others, "--") > 0) {
      others.push_back(value);
    } else if (sign != std::string::npos) {
      files.push_back({value, &*format});
    } else if (i + 1 < arguments.size() && !arguments[i + 1].starts_with('-')) {
      files.push_back({arguments[++i], &*format});
    }
  }
  for (const ReportFile& file : files) {
    std::error_code ignored;
    const auto is_same = [&](const std::string& other) {
      return AreSameFile(file.path, other) ||
             (reads_folders && AreSameFile(fs::absolute(file.path, ignored).parent_path(), other));
    };
    const bool is_ours =
        !fs::exists(file.path, ignored) || (!IsStream(file.path) && IsSavedReport(file.path));
    if (!file.path.empty() && is_ours && std::ranges::none_of(others, is_same)) ClaimOne(file);
  }
}

bool IsReportFile(const std::string& path, std::span<const ReportFile> files) {
  return std::ranges::any_of(files, [&](const auto& file) { return AreSameFile(file.path, path); });
}

absl::Status ClaimReportFiles(std::span<const ReportFile> files,
                              std::span<const std::string> inputs) {
  for (const ReportFile& file : files) {
    const auto is_same = [&](const std::string& other) { return AreSameFile(file.path, other); };
    if (std::ranges::count_if(files, is_same, &ReportFile::path) > 1 ||
        std::ranges::any_of(inputs, is_same)) {
      return Invalid("--", file.format->name, " would overwrite ", file.path,
                     ", which is an input or another report");
    }
  }
  std::ranges::for_each(files, ClaimOne);
  return absl::OkStatus();
}

absl::Status SaveToReportFiles(const ReportView& report) {
  absl::Status status;
  for (const ReportFile& file : claimed_files) status.Update(WriteReport(report, file));
  claimed_files.clear();
  return status;
}

Report FailureReport(const absl::Status& failure) {
  v1::Summary summary;
  summary.set_name("comparison");
  summary.set_verdict(v1::VERDICT_ERROR);
  summary.mutable_error()->set_code(failure.raw_code());
  summary.mutable_error()->set_message(Printable(failure.message()));
  Results results(Results::Storage::kInMemory);
  results.Put(0, std::move(summary));
  results.Conclude({});
  return std::move(results.mutable_head());
}

}  // namespace tensorcmp
