#include "client/cli/compare.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <iostream>

#include "client/cli/progress.h"
#include "client/lib/client.h"
#include "client/lib/pairing.h"
#include "client/report/report.h"
#include "core/options.h"
#include "core/routes.h"
#include "core/text.h"

namespace tensorcmp {
namespace {

using Files = ByRole<TensorFile>;

// A hint that no file needed and that a file contradicts would be ignored in silence, and then,
// say, bf16 bits saved as u16 would be compared as integers.
absl::Status CheckHintsAgree(const FileHints& hints, std::span<const TensorFile> files,
                             std::string_view prefix) {
  const bool type_unused = hints.type && std::ranges::none_of(files, &TensorFile::used_type_hint);
  const bool shape_unused =
      hints.shape && std::ranges::none_of(files, &TensorFile::used_shape_hint);
  for (const TensorFile& file : files) {
    for (const Tensor& tensor : file.tensors) {
      const bool wrong_type = type_unused && tensor.type != hints.type;
      if (!wrong_type && !(shape_unused && tensor.shape != hints.shape)) continue;
      return Invalid(prefix, wrong_type ? "dtype" : "shape",
                     " is only for files that do not describe themselves, and tensor ",
                     Quoted(tensor.name), " is ", Info(tensor.type).name, " ",
                     DimsText(tensor.shape));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<Files> OpenFiles(const CompareCommand& command) {
  Files files;
  for (int role = 0; role < kRoleCount; ++role) {
    const std::optional<std::string>& path = command.paths[role];
    if (!path) continue;
    const FileHints &own = command.hints[role], &shared = command.shared_hints;
    TENSORCMP_ASSIGN_OR_RETURN(files[role],
                               OpenTensorFile(*path, {own.type ? own.type : shared.type,
                                                      own.shape ? own.shape : shared.shape}));
    TENSORCMP_RETURN_IF_ERROR(
        CheckHintsAgree(own, {&files[role], 1}, absl::StrCat("--", kRoleNames[role], "-")));
    for (std::string& note : files[role].notes) note = absl::StrCat(*path, ": ", note);
  }
  TENSORCMP_RETURN_IF_ERROR(CheckHintsAgree(command.shared_hints, files, "--"));
  return files;
}

absl::Status CheckFlags(const CompareCommand& command) {
  TENSORCMP_RETURN_IF_ERROR(CheckOptions(command.options).status());
  const bool needs_bound = command.options.rule() == v1::RULE_DOT_PRODUCT;
  if (needs_bound == command.paths[kBound].has_value()) return absl::OkStatus();
  return Invalid(needs_bound ? "--rule dot-product needs --bound FILE"
                             : "--bound is only for --rule dot-product");
}

absl::StatusOr<std::unique_ptr<Client>> MakeClient(const CompareCommand& command) {
  const std::optional<std::string> address = command.server.Address();
  if (address && !command.backend && !command.threads) {
    TENSORCMP_ASSIGN_OR_RETURN(RemoteOptions options, command.server.Options());
    options.file_ranges = command.file_ranges;
    return MakeRemoteClient(*address, options);
  }
  const std::string remote_flag =
      command.file_ranges ? "--file-ranges" : command.server.first_given();
  if (!remote_flag.empty()) {
    return Invalid(remote_flag,
                   address ? " excludes --backend and --threads" : " requires --server");
  }
  const int threads = command.threads.value_or(0);
  // Files are in host memory, where the CPU is done before a GPU would have started.
  if (command.backend != "cuda") return MakeLocalClient(MakeCpuBackend(threads));
  TENSORCMP_ASSIGN_OR_RETURN(std::unique_ptr<Backend> backend, MakeCudaBackend(threads));
  return MakeLocalClient(std::move(backend));
}

absl::Status Print(const Report& report, bool json) {
  const char* no_colour = std::getenv("NO_COLOR");
  const bool colour =
      IsCapableTerminal(STDOUT_FILENO) && (no_colour == nullptr || *no_colour == '\0');
  TENSORCMP_ASSIGN_OR_RETURN(const std::string text,
                             json ? JsonReport(report) : TextReport(report, {colour}));
  if (std::cout << text << std::flush) return absl::OkStatus();
  return absl::ErrnoToStatus(errno, "cannot write the report");
}

absl::Status FirstError(const Report& report) {
  const auto& summaries = report.summaries();
  const auto first = std::ranges::find_if(summaries, &v1::Summary::has_error);
  if (first == summaries.end()) return absl::UnknownError("the server gave no verdict");
  const int64_t others = std::ranges::count_if(summaries, &v1::Summary::has_error) - 1;
  return Invalid(first->error().message(),
                 others > 0 ? absl::StrCat(" (and ", others, " more)") : "");
}

}  // namespace

absl::StatusOr<ExitStatus> RunCompare(const CompareCommand& command) {
  TENSORCMP_RETURN_IF_ERROR(CheckFlags(command));
  TENSORCMP_ASSIGN_OR_RETURN(const Files files, OpenFiles(command));
  const std::vector<TensorPair> pairs =
      PairByName(files[kActual].tensors, files[kExpected].tensors, files[kBound].tensors);
  TENSORCMP_ASSIGN_OR_RETURN(const std::unique_ptr<Client> client, MakeClient(command));

  ProgressBar bar;
  const absl::StatusOr<Report> report = client->Compare(
      pairs, command.options, [&](int64_t done, int64_t total) { bar.Show(done, total); });
  bar.Erase();
  TENSORCMP_RETURN_IF_ERROR(report.status());
  TENSORCMP_RETURN_IF_ERROR(Print(*report, command.json));
  if (report->verdict() != v1::VERDICT_PASS && report->verdict() != v1::VERDICT_FAIL)
    return FirstError(*report);
  for (const TensorFile& file : files) {
    for (const std::string& note : file.notes) std::cerr << "note: " << Printable(note) << '\n';
  }
  return report->verdict() == v1::VERDICT_PASS ? kPassed : kFailed;
}

}  // namespace tensorcmp
