#include "client/cli/child.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstring>
#include <thread>
#include <vector>

#include "base/text.h"

namespace tensorcmp {
namespace {

// The child has a process group of its own, which a terminal's Ctrl-C would not reach.
std::atomic<pid_t> running_group = 0;

void KillChildAndExit(int number) {
  if (const pid_t group = running_group; group > 0) kill(-group, SIGKILL);
  std::signal(number, SIG_DFL);
  std::raise(number);
}

absl::StatusOr<pid_t> Spawn(std::span<const std::string> arguments, const std::string& log) {
  std::vector<char*> pointers;
  for (const std::string& argument : arguments)
    pointers.push_back(const_cast<char*>(argument.c_str()));
  pointers.push_back(nullptr);
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, log.c_str(), O_WRONLY | O_CREAT | O_TRUNC,
                                   0666);
  posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  pid_t child = 0;
  const int error =
      posix_spawnp(&child, pointers[0], &files, &attributes, pointers.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) return absl::ErrnoToStatus(error, "could not start " + Quoted(arguments[0]));
  return child;
}

}  // namespace

absl::Status RunChild(std::span<const std::string> arguments, const std::string& log,
                      Duration limit) {
  for (const int number : {SIGHUP, SIGINT, SIGTERM}) {
    if (std::signal(number, KillChildAndExit) == SIG_IGN)
      std::signal(number, SIG_IGN);  // nohup ignores SIGHUP.
  }
  std::signal(SIGCHLD, SIG_DFL);  // If it were ignored, there would be no status to wait for.
  TENSORCMP_ASSIGN_OR_RETURN(const pid_t child, Spawn(arguments, log));
  running_group = child;
  const auto deadline = std::chrono::steady_clock::now() + limit;
  // The child is not reaped yet, so that no other process group can take its id before the kill.
  siginfo_t end{};
  while (waitid(P_PID, child, &end, WEXITED | WNOHANG | WNOWAIT) == 0 && end.si_pid == 0 &&
         std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  kill(-child, SIGKILL);
  kill(child, SIGKILL);  // It may have left the group.
  running_group = 0;
  waitpid(child, nullptr, 0);
  if (end.si_pid == 0) {
    return absl::DeadlineExceededError(absl::StrCat("did not end within ", DurationText(limit),
                                                    "; --command-timeout allows more"));
  }
  if (end.si_code != CLD_EXITED) {
    return absl::AbortedError(
        absl::StrCat("crashed with signal ", end.si_status, " (", strsignal(end.si_status), ")"));
  }
  return end.si_status == 0
             ? absl::OkStatus()
             : absl::AbortedError(absl::StrCat("exited with status ", end.si_status));
}

}  // namespace tensorcmp
