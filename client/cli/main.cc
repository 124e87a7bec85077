// The tensorcmp program picks the command, and turns any failure into one line and exit status 2.
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <iostream>

#include "absl/log/globals.h"
#include "absl/strings/strip.h"
#include "base/process.h"
#include "base/text.h"
#include "client/cli/commands.h"

namespace tensorcmp {
namespace {

int ReportFailure(const absl::Status& failure) {
  std::cerr << "tensorcmp: " << Printable(failure.message()) << '\n';
  // The user must see the original failure, even if saving it fails too.
  SaveToReportFiles(WholeReportView(FailureReport(failure))).IgnoreError();
  return kCouldNotCompare;
}

int ReportInvalid(std::string_view reason) { return ReportFailure(Invalid(reason)); }

// Reading a mapped page past the end of a file that has shrunk raises SIGBUS.
void OnFileShrank(int /*signal*/) {
  static constexpr char kLine[] =
      "tensorcmp: a file shrank or became unreadable while it was compared\n";
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, kLine, sizeof(kLine) - 1);
  _exit(kCouldNotCompare);
}

// Only the command that is named gets its flags, since adding them is most of the start-up time.
template <class Command>
void AddCommand(CLI::App& app, const char* name, const char* help,
                void (*add_flags)(CLI::App&, Command&), Command& command) {
  CLI::App* added = app.add_subcommand(name, help);
  added->preparse_callback(
      [added, add_flags, &command](size_t /*arguments*/) { add_flags(*added, command); });
}

int Main(int argc, char** argv) {
  const std::vector<std::string> words(argv, argv + argc);
  if (argc > 1 && (words[1] == "compare" || words[1] == "fuzz" || words[1] == "show")) {
    ClaimReportFilesEarly(std::span(words).subspan(2));
  }
  CLI::App app("Compares tensors: every error metric in one pass, on the CPU or a GPU.",
               "tensorcmp");
  app.set_version_flag("--version", "tensorcmp " TENSORCMP_VERSION);
  app.get_formatter()->column_width(32);
  app.get_formatter()->right_column_width(68);
  app.get_formatter()->enable_footer_formatting(false);
  app.footer("Examples:\n  tensorcmp compare out.npy ref.npy\n  tensorcmp compare --help");
  app.require_subcommand(0, 1);

  CompareCommand compare;
  AddCommand(app, "compare", "Compare the tensors in two files or folders.", AddCompareFlags,
             compare);
  InspectCommand inspect;
  AddCommand(app, "inspect", "List the tensors in a file or folder.", AddInspectFlags, inspect);
  ShowCommand show;
  AddCommand(app, "show", "Print a saved report, in any format.", AddShowFlags, show);
  GenerateCommand generate;
  AddCommand(app, "generate", "Write seeded random tensors.", AddGenerateFlags, generate);
  FuzzCommand fuzz{.command_line = words};
  AddCommand(app, "fuzz", "Run two commands on the same random inputs, and compare their outputs.",
             AddFuzzFlags, fuzz);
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
    if (app.got_subcommand("compare")) return RunCompare(compare);
    if (app.got_subcommand("inspect")) return RunInspect(inspect);
    if (app.got_subcommand("show")) return RunShow(show);
    if (app.got_subcommand("fuzz")) return RunFuzz(fuzz);
    if (app.got_subcommand("generate")) {
      TENSORCMP_RETURN_IF_ERROR(RunGenerate(generate));
      return kPassed;
    }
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
  return status.ok() ? *status : ReportFailure(status.status());
}

}  // namespace
}  // namespace tensorcmp

int main(int argc, char** argv) {
  return tensorcmp::RunMain(tensorcmp::Main, argc, argv, tensorcmp::ReportInvalid);
}
