// Gets one comparison's pairs answered, in as many calls as it takes.
#pragma once

#include <condition_variable>
#include <future>
#include <set>

#include "absl/base/thread_annotations.h"
#include "client/remote/kept_call.h"
#include "client/remote/pair_queue.h"

namespace tensorcmp {

// Workers, each on a thread, make one call after another until no pair waits. gRPC chooses each
// call's server. The calling thread only watches, so it can end any call that hangs.
class Dispatcher {
 public:
  using Clock = std::chrono::steady_clock;

  // The arguments must outlive it.
  Dispatcher(Connection& connection, KeptCall& kept, const v1::Options& options, PairQueue& queue)
      : connection_(connection), kept_(kept), options_(options), queue_(queue) {}
  // Cancels the calls that are under way.
  ~Dispatcher();

  // The timeout counts from `start`.
  absl::Status Run(const Client::Advance& advance, Clock::time_point start);

 private:
  int WorkersWanted();
  void StartWorker();
  void RunWorker(size_t lane);
  // Makes one call, starting with the pair in `taken`. Any error but UNAVAILABLE is final.
  absl::Status Call(size_t lane, std::vector<size_t>& taken, size_t& answered);
  absl::Status AdaptToServer();
  void SendPairs(StreamCall& call, const Admission& server, std::vector<size_t>& taken);
  bool MayWait();
  // Returns the line for on_wait, if one is due.
  std::optional<std::string> TakeWaitNotice();
  // Waits a moment and looks at every call. Returns false once no worker is left.
  bool Watch();
  int64_t ElementsUnderWay();
  void Fail(const absl::Status& status);

  Connection& connection_;
  KeptCall& kept_;
  const v1::Options& options_;
  PairQueue& queue_;
  std::stop_source stop_;
  bool has_adapted_ = false;
  std::vector<std::future<void>> workers_;
  Clock::time_point last_watch_ = Clock::now();

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::set<StreamCall*> calls_ ABSL_GUARDED_BY(mutex_);
  int running_workers_ ABSL_GUARDED_BY(mutex_) = 0;
  int admitted_calls_ ABSL_GUARDED_BY(mutex_) = 0;
  bool wants_more_workers_ ABSL_GUARDED_BY(mutex_) = false;
  // No call has been admitted for this long since the last summary.
  Duration waited_ ABSL_GUARDED_BY(mutex_) = {};
  // These two are points in that wait.
  Duration last_busy_ ABSL_GUARDED_BY(mutex_) = {};
  Duration last_notice_ ABSL_GUARDED_BY(mutex_) = {};
  absl::Status last_failure_ ABSL_GUARDED_BY(mutex_);
  absl::Status failure_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tensorcmp
