// Gets one comparison's pairs answered, in as many calls as it takes.
#pragma once

#include <condition_variable>
#include <future>
#include <set>

#include "client/lib/backlog.h"
#include "client/lib/upload.h"

namespace tensorcmp {

// Lanes, each on a thread, make one call after another until no pair waits. gRPC chooses each
// call's server. The calling thread only watches, so it can end any call that hangs.
class Dispatch {
 public:
  // The arguments must outlive it.
  Dispatch(Connection& connection, const v1::Options& options, Backlog& backlog)
      : connection_(connection), options_(options), backlog_(backlog) {}
  // Gives up the calls that are under way.
  ~Dispatch();

  absl::Status Run(const Client::Advance& advance);

 private:
  using Clock = std::chrono::steady_clock;

  int LanesWanted();
  void StartLane();
  void RunLane();
  // Makes one call, starting with the pair in `taken`. An error ends the comparison, unless it is
  // UNAVAILABLE.
  absl::Status Call(std::vector<size_t>& taken, size_t& answered);
  absl::Status ConsultServer();
  void Fill(Upload& upload, const std::string& machine, std::vector<size_t>& taken);
  bool MayWait();
  // The line for on_wait, if it is time for one.
  std::optional<std::string> TakeWaitNotice();
  // Waits a moment and looks at every call. Returns false once no lane is left.
  bool Watch();
  int64_t ElementsUnderWay();
  void Fail(const absl::Status& status);

  Connection& connection_;
  const v1::Options& options_;
  Backlog& backlog_;
  std::stop_source stop_;
  bool has_consulted_ = false;
  std::vector<std::future<void>> lanes_;
  Clock::time_point last_watch_ = Clock::now();

  std::mutex mutex_;  // Guards all that follows.
  std::condition_variable_any changed_;
  std::set<Upload*> uploads_;
  int running_lanes_ = 0;
  int admitted_calls_ = 0;
  bool wants_more_lanes_ = false;
  Duration waited_{};  // With no call admitted, since the last summary.
  // These two are points in that wait.
  Duration last_busy_{}, last_notice_{};
  absl::Status last_trouble_, failure_;
};

}  // namespace tensorcmp
