// The tensorcmp program picks the command, and turns any failure into one line and an exit status.
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <iostream>
#include <ranges>

#include "absl/log/globals.h"
#include "absl/strings/strip.h"
#include "base/process.h"
#include "base/text.h"
#include "client/cli/commands.h"
#include "client/lib/job.h"

namespace tensorcmp {
namespace {

// The command tosa-verify has the exit statuses of Arm's program, in which 1 and 2 change places.
constinit bool has_tosa_statuses = false;

int ExitCode(ExitStatus status) {
  if (!has_tosa_statuses || status == kPassed) return status;
  return status == kFailed ? 2 : 1;
}

int ReportFailure(const absl::Status& failure) {
  std::cerr << "tensorcmp: " << Printable(failure.message()) << '\n';
  // The user must see the original failure, even if saving it fails too.
  SaveToReportFiles(WholeReportView(FailureReport(failure))).IgnoreError();
  return ExitCode(kCouldNotCompare);
}

int ReportInvalid(std::string_view reason) { return ReportFailure(Invalid(reason)); }

// Reading a mapped page past the end of a file that has shrunk raises SIGBUS.
void OnFileShrank(int /*signal*/) {
  static constexpr char kLine[] =
      "tensorcmp: a file shrank or became unreadable while it was compared\n";
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, kLine, sizeof(kLine) - 1);
  _exit(ExitCode(kCouldNotCompare));
}

using Runner = std::function<absl::StatusOr<ExitStatus>()>;

// Only the command that is named gets its flags, since adding them is most of the start-up time.
template <class Command>
void AddCommand(CLI::App& app, const char* name, const char* help,
                void (*add_flags)(CLI::App&, Command&),
                absl::StatusOr<ExitStatus> (*run)(const Command&), Runner& runner,
                Command start = {}) {
  CLI::App* added = app.add_subcommand(name, help);
  const auto command = std::make_shared<Command>(std::move(start));
  added->preparse_callback([=, &runner](size_t /*arguments*/) {
    add_flags(*added, *command);
    runner = [=] { return run(*command); };
  });
}

void AddCommands(CLI::App& app, const std::vector<std::string>& words, Runner& runner) {
  CompareCommand compare;
  for (const std::string& word : words | std::views::drop(2))
    compare.run.add_arguments(AsUtf8(word));
  AddCommand(app, "compare", "Compare the tensors in two files or folders.", AddCompareFlags,
             RunCompare, runner, std::move(compare));
  AddCommand(app, "tosa-verify", "Judge a TOSA test's result, as Arm's tosa_verify does.",
             AddTosaVerifyFlags, RunTosaVerify, runner);
  AddCommand(app, "inspect", "List the tensors in a file or folder.", AddInspectFlags, RunInspect,
             runner);
  AddCommand(app, "show", "Print a saved report, in any format.", AddShowFlags, RunShow, runner);
  AddCommand(app, "merge", "Join the reports of shards, or of several jobs.", AddMergeFlags,
             RunMerge, runner);
  AddCommand(app, "diff", "List what has changed between two reports.", AddDiffFlags, RunDiff,
             runner);
  AddCommand(app, "approve", "Make tensors of a run the new reference.", AddApproveFlags,
             RunApprove, runner);
  AddCommand(app, "manifest", "Write the hashes that stand for a reference.", AddManifestFlags,
             RunManifest, runner);
  AddCommand(app, "generate", "Write seeded random tensors.", AddGenerateFlags, RunGenerate,
             runner);
  AddCommand(app, "fuzz", "Run two commands on the same random inputs, and compare their outputs.",
             AddFuzzFlags, RunFuzz, runner, {.command_line = words});
}

int Main(int argc, char** argv) {
  const std::vector<std::string> words(argv, argv + argc);
  const std::string name = argc > 1 ? words[1] : "";
  has_tosa_statuses = name == "tosa-verify";
  if (name == "compare" || name == "fuzz" || name == "show" || name == "merge" ||
      has_tosa_statuses) {
    ClaimReportFilesEarly(std::span(words).subspan(2), name == "merge");
  }
  CLI::App app("Compares tensors: every error metric in one pass, on the CPU or a GPU.",
               "tensorcmp");
  app.set_version_flag("--version", "tensorcmp " TENSORCMP_VERSION);
  app.get_formatter()->column_width(32);
  app.get_formatter()->right_column_width(68);
  app.get_formatter()->enable_footer_formatting(false);
  app.footer("Examples:\n  tensorcmp compare out.npy ref.npy\n  tensorcmp compare --help");
  app.require_subcommand(0, 1);

  Runner runner;
  AddCommands(app, words, runner);
  const std::string default_address = "127.0.0.1:50051";
  ServerFlags server;
  CLI::App* health = app.add_subcommand("health", "Exit with 0 if a server is serving.");
  server.AddTo(*health, default_address);
  health->footer("Example:\n  tensorcmp health --server unix:/run/tensorcmp.sock");
  std::vector<std::string> folders;
  CLI::App* doctor = app.add_subcommand(
      "doctor", "Try each route to a server, and say what to change where one fails.");
  server.AddTo(*doctor, default_address);
  doctor->add_option("--dir", folders, "Where to try a file range; may be repeated.")
      ->option_text("DIR [the server's --allow-dir folders]");
  doctor->footer(
      "Example:\n  tensorcmp doctor --server unix:/run/tensorcmp.sock --dir /data\n\n"
      "Exit status: 0 if every route works, 1 if one fails, 2 if the server does not answer.");
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    return ReportInvalid(
        absl::StripPrefix(error.what(), "tensorcmp: "));  // Some start with our name.
  }

  KeepFreedMemory();
  std::signal(SIGBUS, OnFileShrank);
  // Whatever gRPC would log also comes back as a status.
  absl::SetMinLogLevel(absl::LogSeverityAtLeast::kFatal);
  const auto run = [&]() -> absl::StatusOr<ExitStatus> {
    if (runner) return runner();
    if (!health->parsed() && !doctor->parsed()) {
      return Invalid("name a command, such as compare; --help lists them");
    }
    const std::string address = server.Address().value_or(default_address);
    TENSORCMP_ASSIGN_OR_RETURN(const RemoteOptions options, server.Options());
    if (doctor->parsed()) return RunDoctor(address, options, folders);
    TENSORCMP_RETURN_IF_ERROR(CheckHealth(address, options));
    std::cout << "serving\n";
    return kPassed;
  };
  const absl::StatusOr<ExitStatus> status = run();
  return status.ok() ? ExitCode(*status) : ReportFailure(status.status());
}

}  // namespace
}  // namespace tensorcmp

int main(int argc, char** argv) {
  return tensorcmp::RunMain(tensorcmp::Main, argc, argv, tensorcmp::ReportInvalid);
}
