#include "tests/support/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <stdexcept>
#include <thread>
#include <utility>

namespace tensorcmp {
namespace {

std::vector<char*> Pointers(Arguments& texts, char** more = nullptr) {
  std::vector<char*> pointers;
  for (std::string& text : texts) pointers.push_back(text.data());
  while (more != nullptr && *more != nullptr) pointers.push_back(*more++);
  pointers.push_back(nullptr);
  return pointers;
}

Arguments Joined(Arguments first, const Arguments& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

}  // namespace

std::string Variable(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr) throw std::runtime_error(std::string(name) + " is not set; use ctest");
  return value;
}

Process::Process(Arguments command, const std::string& input, Arguments environment) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, 0, folder_.Write("in", input).c_str(), O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, 1, folder_.Write("out", "").c_str(), O_WRONLY, 0);
  posix_spawn_file_actions_addopen(&actions, 2, folder_.Write("err", "").c_str(), O_WRONLY, 0);
  const int error = posix_spawn(&id_, command[0].c_str(), &actions, nullptr,
                                Pointers(command).data(), Pointers(environment, environ).data());
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw std::runtime_error("cannot run " + command[0]);
}

Process::~Process() {
  if (id_ == 0) return;
  kill(id_, SIGKILL);
  waitpid(id_, nullptr, 0);
}

bool Process::HasExited() const {
  siginfo_t info{};
  waitid(P_PID, id_, &info, WEXITED | WNOHANG | WNOWAIT);
  return info.si_pid != 0;
}

Finished Process::Wait() {
  int status = 0;
  waitpid(std::exchange(id_, 0), &status, 0);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), folder_.Read("out"),
          err()};
}

std::string ProgramPath(const std::string& name) { return Variable("TENSORCMP_BIN") + "/" + name; }

Finished Tensorcmp(Arguments arguments) {
  arguments.insert(arguments.begin(), ProgramPath("tensorcmp"));
  return Process(arguments).Wait();
}

Finished Grpcurl(Arguments arguments, const std::string& input) {
  arguments.insert(arguments.begin(), {Variable("GRPCURL"), "-plaintext", "-max-time", "120"});
  return Process(arguments, input).Wait();
}

ServerProcess::ServerProcess(const std::string& backend, const Arguments& environment,
                             const Arguments& flags)
    : process_(Joined({ProgramPath("tensorcmp-server"), "--backend", backend, "--listen",
                       "127.0.0.1:0", "--listen", socket()},
                      flags),
               "", environment) {
  for (int tries = 0; process_.err().find(socket()) == std::string::npos; ++tries) {
    if (process_.HasExited() || tries == 6000)
      throw std::runtime_error("the server did not start: " + process_.err());
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  const std::string log = process_.err();
  const auto address_after = [&log](const std::string& words) {
    const size_t found = log.find(words + "127.0.0.1:"), start = found + words.size();
    if (found == std::string::npos) return std::string();
    return log.substr(start, log.find_first_not_of("0123456789.:", start) - start);
  };
  tcp_ = address_after("listening on ");
  metrics_ = address_after("metrics at http://");
}

std::string ServerProcess::Scrape() const {
  const auto curl = std::filesystem::path(Variable("GRPCURL")).replace_filename("curl");
  return Process({curl, "--silent", "--noproxy", "*", metrics() + "/metrics"}).Wait().out;
}

Finished ServerProcess::Stop() {
  if (process_.id() == 0) return {-1};
  kill(process_.id(), SIGTERM);
  return process_.Wait();
}

std::string ServerProcess::ProcFile(const std::string& name) const {
  std::ifstream file("/proc/" + std::to_string(process_.id()) + "/" + name);
  return {std::istreambuf_iterator<char>(file), {}};
}

int64_t ServerProcess::StatusNumber(const std::string& name) const {
  std::istringstream status(ProcFile("status"));
  for (std::string word; status >> word;) {
    if (int64_t number = 0; word == name + ":" && status >> number) return number;
  }
  throw std::runtime_error("the server has no " + name);
}

}  // namespace tensorcmp
