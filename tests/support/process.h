// Runs the real programs. TENSORCMP_BIN names their folder, and GRPCURL names grpcurl.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "tests/support/files.h"

namespace tensorcmp {

using Arguments = std::vector<std::string>;

struct Finished {
  int status;  // The exit status, or 128 plus the signal.
  std::string out, err;
};

// A child process, which is killed if it is still running when this is destroyed.
class Process {
 public:
  // `environment` holds NAME=VALUE entries that go before this process's own.
  explicit Process(Arguments command, const std::string& input = "", Arguments environment = {});
  ~Process();

  pid_t id() const { return id_; }
  std::string err() const { return folder_.Read("err"); }
  bool HasExited() const;
  Finished Wait();

 private:
  TempFolder folder_;
  pid_t id_ = 0;
};

// Reads an environment variable that ctest sets, and throws if it is missing.
std::string Variable(const char* name);

std::string ProgramPath(const std::string& name);
Finished Tensorcmp(Arguments arguments);
Finished Grpcurl(Arguments arguments, const std::string& input = "");

// A server on a free loopback port and a Unix socket.
class ServerProcess {
 public:
  explicit ServerProcess(const std::string& backend, const Arguments& environment = {},
                         const Arguments& flags = {});
  ~ServerProcess() { Stop(); }

  // Sends SIGTERM and waits. A second call returns status -1.
  Finished Stop();
  const std::string& tcp() const { return tcp_; }
  // Empty without --metrics-listen.
  const std::string& metrics() const { return metrics_; }
  std::string Scrape() const;
  std::string socket() const { return "unix:" + folder_.Path("socket"); }
  Process& process() { return process_; }
  int64_t PeakMemoryBytes() const { return StatusNumber("VmHWM") << 10; }
  // A figure of /proc/PID/status, such as Threads.
  int64_t StatusNumber(const std::string& name) const;
  // The text of /proc/PID/NAME.
  std::string ProcFile(const std::string& name) const;

 private:
  TempFolder folder_;
  Process process_;
  std::string tcp_, metrics_;
};

}  // namespace tensorcmp
