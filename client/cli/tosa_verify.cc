#include <iostream>

#include "base/text.h"
#include "client/cli/commands.h"
#include "core/tensor/roles.h"

namespace tensorcmp {

absl::StatusOr<ExitStatus> RunTosaVerify(const TosaVerifyCommand& command) {
  RecordedRun run = StartRun(command.compare);
  std::vector<std::string> inputs = {command.files.description};
  run.AddFile("other", command.files.description, false);
  for (int role = 0; role < kLoopRoles; ++role) {
    for (const std::string& path : command.files.results[role]) {
      inputs.push_back(path);
      run.AddFile(kRoleNames[role], path, false);
    }
  }
  TENSORCMP_RETURN_IF_ERROR(ClaimReportFiles(command.compare.output.files, inputs));
  TENSORCMP_ASSIGN_OR_RETURN(std::vector<TensorPair> pairs, OpenTosaTest(command.files));
  for (TensorPair& pair : pairs) {
    if (pair.options) pair.options->MergeFrom(command.compare.options);
    if (pair.options && command.compare.output.wants_diagnoses()) pair.options->set_explain(true);
  }
  Results results(Results::Storage::kInMemory);
  TENSORCMP_RETURN_IF_ERROR(ComparePairs(command.compare, {std::move(pairs)}, run, results));
  absl::StatusOr<ExitStatus> status = OutputReport(results, command.compare.output);
  if (results.head().verdict() != v1::VERDICT_ERROR) return status;

  // To Arm's verifier, a result that does not fit its test is not compliant.
  bool is_misfit = true;
  results.ForEach([&](size_t /*index*/, const v1::Summary& summary) {
    const auto code = static_cast<absl::StatusCode>(summary.error().code());
    is_misfit &= !summary.has_error() || code == absl::StatusCode::kInvalidArgument;
  });
  if (!is_misfit) return status;
  std::cerr << "tensorcmp: " << Printable(status.status().message()) << '\n';
  return kFailed;
}

}  // namespace tensorcmp
