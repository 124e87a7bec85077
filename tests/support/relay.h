// Counts what a client sends to a server.
#pragma once

#include <atomic>
#include <string>
#include <thread>

#include "tests/support/files.h"

namespace tensorcmp {

// Passes one connection on to the Unix socket at `target`, which starts with "unix:".
class Relay {
 public:
  explicit Relay(const std::string& target);

  std::string address() const { return "unix:" + folder_.Path("relay"); }
  int64_t bytes_sent() const { return bytes_sent_; }

 private:
  TempFolder folder_;
  std::atomic<int64_t> bytes_sent_ = 0;
  std::jthread thread_;
};

}  // namespace tensorcmp
