#include "client/cli/compare.h"

#include "client/cli/progress.h"
#include "core/options.h"
#include "core/text.h"

namespace tensorcmp {
namespace {

absl::Status CheckFlags(const CompareCommand& command) {
  TENSORCMP_RETURN_IF_ERROR(CheckOptions(command.options).status());
  const bool needs_bound = command.options.rule() == v1::RULE_DOT_PRODUCT;
  if (needs_bound == command.inputs.paths[kBound].has_value()) return absl::OkStatus();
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

absl::StatusOr<Report> MakeReport(const CompareCommand& command, const Pairing& pairing) {
  TENSORCMP_ASSIGN_OR_RETURN(const std::unique_ptr<Client> client, MakeClient(command));
  ProgressBar bar;
  absl::StatusOr<Report> report = client->Compare(
      pairing.pairs, command.options, [&](int64_t done, int64_t total) { bar.Show(done, total); });
  bar.Erase();
  TENSORCMP_RETURN_IF_ERROR(report.status());
  for (const std::string& note : pairing.notes) report->add_notes(Printable(note));
  return report;
}

}  // namespace

absl::StatusOr<ExitStatus> RunCompare(const CompareCommand& command) {
  std::vector<std::string> inputs = command.inputs.NamedPaths();
  const absl::Status flags = CheckFlags(command);
  const absl::StatusOr<Pairing> pairing = OpenPairs(command.inputs, inputs);
  TENSORCMP_RETURN_IF_ERROR(CheckOverwritesNothing(command.output, inputs));
  const absl::StatusOr<Report> report = !flags.ok()    ? flags
                                        : pairing.ok() ? MakeReport(command, *pairing)
                                                       : pairing.status();
  if (report.ok()) return Deliver(*report, command.output);
  SaveFailure(report.status(), command.output);
  return report.status();
}

}  // namespace tensorcmp
