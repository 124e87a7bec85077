#include "client/remote/dispatcher.h"

#include <algorithm>
#include <random>

#include "absl/cleanup/cleanup.h"

namespace tensorcmp {
namespace {

// Clients that only wait wake rarely, since a thousand of them may share one machine.
constexpr Duration kWatchInterval{50}, kIdleWatchInterval{500};
constexpr Duration kDefaultPatience = std::chrono::minutes(1);
// Pauses double up to kUsualPause, and grow beyond that only with the length of the wait.
constexpr Duration kFirstPause{10}, kUsualPause{500}, kLongestPause{5000};
constexpr Duration kFirstNotice = std::chrono::seconds(2), kNextNotice = std::chrono::seconds(30);
// Fewer bytes than this do not pay for another call.
constexpr int64_t kWorkerBytes = 16 << 20;

// Returns whether the call might succeed on another server, or on this one after a restart.
bool IsRetryable(const grpc::Status& status) {
  constexpr std::array kCodes = {grpc::UNAVAILABLE, grpc::INTERNAL, grpc::CANCELLED, grpc::UNKNOWN,
                                 grpc::DEADLINE_EXCEEDED};
  return std::ranges::count(kCodes, status.error_code()) > 0;
}

bool GoesByHandle(const RoutedPair& pair) { return pair.UsesRoute(v1::ROUTE_DEVICE_HANDLE); }

}  // namespace

Dispatcher::~Dispatcher() {
  stop_.request_stop();
  while (Watch()) {
  }
  workers_.clear();  // Waits for their threads.
}

absl::Status Dispatcher::Run(const Client::Advance& advance, Clock::time_point start) {
  const std::optional<Duration> timeout = connection_.options().timeout;
  const int workers = WorkersWanted();
  int64_t reported = 0;
  StartWorker();
  for (bool is_running = true; is_running;) {
    is_running = Watch();
    std::unique_lock lock(mutex_);
    // A server that is full or away should get one call from us, not several.
    const bool may_add = wants_more_workers_;
    const absl::Status failure = last_failure_;
    const std::optional<std::string> notice = TakeWaitNotice();
    lock.unlock();
    if (notice && connection_.options().on_wait) connection_.options().on_wait(*notice);
    while (is_running && may_add && std::ssize(workers_) < workers) StartWorker();
    if (is_running && timeout && Clock::now() - start >= *timeout) {
      Fail(absl::DeadlineExceededError(
          absl::StrCat("the comparison did not end within its timeout of ", DurationText(*timeout),
                       failure.ok() ? "" : "; ", failure.message())));
    }
    const int64_t more = std::max<int64_t>(ElementsUnderWay() - reported, 0);
    reported += more;
    advance(more);
  }
  for (std::future<void>& worker : workers_) worker.get();  // Passes on what a source has thrown.
  return failure_;
}

int Dispatcher::WorkersWanted() {
  int64_t bytes = 0;
  for (const RoutedPair& routed : queue_.pairs()) {
    // What is read in place is as fast in one call as in several.
    if (GoesByHandle(routed)) return 1;
    if (!routed.UsesRoute(v1::ROUTE_STREAM)) continue;
    bytes += std::min(routed.pair().ComparedBytes(), kCallBytes);
  }
  const int64_t pairs = std::ssize(queue_.pairs());
  return static_cast<int>(
      std::min<int64_t>({pairs, bytes / kWorkerBytes, connection_.options().streams}));
}

void Dispatcher::StartWorker() {
  const std::scoped_lock lock(mutex_);
  // The calls of one connection share its window, so the parts of a huge pair would gain nothing.
  const size_t lane = queue_.pairs().front().job().wants_partial ? workers_.size() : 0;
  workers_.push_back(std::async(std::launch::async, [this, lane] {
    const absl::Cleanup leave = [this] {
      if (std::uncaught_exceptions() > 0) stop_.request_stop();
      const std::scoped_lock leaving(mutex_);
      --running_workers_;
      changed_.notify_all();
    };
    RunWorker(lane);
  }));
  ++running_workers_;
}

// A worker that returns pairs to the queue goes on, so the last worker to end leaves none.
void Dispatcher::RunWorker(size_t lane) {
  for (Duration longest_pause = kFirstPause; !stop_.stop_requested();) {
    const std::optional<size_t> first = queue_.Take();
    if (!first) return;
    std::vector<size_t> taken = {*first};
    size_t answered = 0;
    const absl::Status status = Call(lane, taken, answered);
    queue_.RequeueUnanswered(taken);
    if (answered > 0) longest_pause = kFirstPause;

    std::unique_lock lock(mutex_);
    if (answered > 0) waited_ = last_busy_ = last_notice_ = {};
    if (stop_.stop_requested()) return;
    if (!status.ok() && (!absl::IsUnavailable(status) || !MayWait())) {
      lock.unlock();
      return Fail(status);
    }
    last_failure_ = status;
    if (status.ok()) continue;
    // The pause is random, so that refused clients do not come back together.
    std::random_device random;
    const Duration pause = longest_pause * std::uniform_int_distribution(50, 100)(random) / 100;
    changed_.wait_for(lock, stop_.get_token(), pause, [this] { return !queue_.HasWaiting(); });
    longest_pause =
        std::min(2 * longest_pause, std::clamp(waited_ / 8, kUsualPause, kLongestPause));
  }
}

absl::Status Dispatcher::Call(size_t lane, std::vector<size_t>& taken, size_t& answered) {
  TENSORCMP_RETURN_IF_ERROR(AdaptToServer());
  TENSORCMP_ASSIGN_OR_RETURN(const std::shared_ptr<Channel> channel,
                             connection_.Open(stop_.get_token(), lane));
  const Duration silence = connection_.options().silence;
  // Gates on the total belong to a whole call.
  const bool may_keep = kept_.is_held() && options_.require().empty() &&
                        std::ranges::any_of(queue_.pairs(), GoesByHandle);
  std::unique_ptr<StreamCall> owned = may_keep ? kept_.Take() : nullptr;
  if (owned != nullptr) {
    owned->Resume(queue_, stop_.get_token());
  } else {
    owned = std::make_unique<StreamCall>(channel, queue_, silence, stop_.get_token());
  }
  StreamCall& call = *owned;
  std::optional<Admission> server;
  const auto locked = [this](const auto& change) {
    const std::scoped_lock lock(mutex_);
    change();
    changed_.notify_all();
  };
  locked([&] { calls_.insert(&call); });
  absl::Cleanup forget = [&] {
    locked([&] {
      calls_.erase(&call);
      admitted_calls_ -= server ? 1 : 0;
    });
  };
  server = call.Begin(options_);
  if (server) {
    locked([this] {
      ++admitted_calls_;
      wants_more_workers_ = true;
    });
    queue_.AddDevice(server->hardware);
    SendPairs(call, *server, taken);
  }
  if (may_keep && call.Park()) {
    answered = call.answered_pairs();
    std::move(forget).Invoke();
    call.Detach();
    kept_.Keep(std::move(owned));
    return absl::OkStatus();
  }
  ClientStream::FinalStatus ending = call.Finish();
  answered = call.answered_pairs();
  if (call.was_silent()) connection_.Discard(channel);
  if (!IsRetryable(ending.status)) return connection_.FromGrpc(ending.status);

  const absl::Status failure =
      call.was_silent() ? connection_.Unavailable("it has been silent for " + DurationText(silence))
                        : absl::UnavailableError(connection_.FromGrpc(ending.status).message());
  if (!server && ending.is_from_server) locked([this] { last_busy_ = waited_; });
  const bool is_refusal =
      !server || (ending.is_from_server && ending.status.error_code() == grpc::UNAVAILABLE);
  if (is_refusal || stop_.stop_requested()) return failure;
  const absl::Status loss = queue_.RecordServerLoss(std::span(taken).subspan(answered));
  if (!loss.ok()) Fail(Within(absl::StrCat(loss.message(), "; the last time"), failure));
  return failure;
}

// With handles there is one worker, so no other is using a pair.
absl::Status Dispatcher::AdaptToServer() {
  if (has_adapted_) return absl::OkStatus();
  // An earlier answer serves while it allows the handles. If it is stale, they fall back one by
  // one.
  const auto known = connection_.last_info();
  const auto needs_answer = [&](const RoutedPair& each) {
    return GoesByHandle(each) && (known == nullptr || !each.SharesGpusWith(*known));
  };
  if (std::ranges::any_of(queue_.pairs(), needs_answer)) {
    TENSORCMP_ASSIGN_OR_RETURN(const auto server, connection_.GetInfo(stop_.get_token()));
    for (RoutedPair& routed : queue_.pairs()) routed.AdaptTo(server);
  }
  has_adapted_ = true;
  return absl::OkStatus();
}

void Dispatcher::SendPairs(StreamCall& call, const Admission& server, std::vector<size_t>& taken) {
  while (true) {
    call.Send(taken.back(), queue_.pairs()[taken.back()].Prepare(server));
    const bool is_full = taken.size() == kCallPairs || call.streamed_bytes() >= kCallBytes ||
                         call.copied_bytes() > connection_.options().copy_bytes_per_call;
    const std::optional<size_t> next = is_full || !call.is_open() ? std::nullopt : queue_.Take();
    if (!next) return;
    taken.push_back(*next);
  }
}

bool Dispatcher::MayWait() {
  const RemoteOptions& options = connection_.options();
  if (admitted_calls_ > 0) return true;
  if (options.patience) return waited_ < *options.patience;
  // A timeout ends the wait by itself.
  return connection_.may_have_server() &&
         (options.timeout || waited_ - last_busy_ < kDefaultPatience);
}

std::optional<std::string> Dispatcher::TakeWaitNotice() {
  const Duration due = last_notice_ == Duration() ? kFirstNotice : last_notice_ + kNextNotice;
  if (waited_ < due || last_failure_.ok() || stop_.stop_requested()) return std::nullopt;
  last_notice_ = waited_;
  return absl::StrCat("still trying after ",
                      DurationText(std::chrono::floor<std::chrono::seconds>(waited_)), ": ",
                      last_failure_.message());
}

bool Dispatcher::Watch() {
  std::unique_lock lock(mutex_);
  const bool is_idle = admitted_calls_ == 0 && waited_ >= kFirstNotice && !stop_.stop_requested();
  const Duration interval = is_idle ? kIdleWatchInterval : kWatchInterval;
  if (running_workers_ > 0) changed_.wait_for(lock, interval);
  // While this process is suspended, it is not the servers that are silent.
  const auto elapsed = std::chrono::duration_cast<Duration>(Clock::now() - last_watch_);
  last_watch_ += elapsed;
  const Duration counted = std::min(elapsed, interval + 3 * kWatchInterval);
  for (StreamCall* call : calls_) call->Watch(counted);
  if (admitted_calls_ == 0) waited_ += counted;
  return running_workers_ > 0;
}

int64_t Dispatcher::ElementsUnderWay() {
  int64_t elements = queue_.answered_elements();
  const std::scoped_lock lock(mutex_);
  for (const StreamCall* call : calls_) elements += call->elements_under_way();
  return elements;
}

void Dispatcher::Fail(const absl::Status& status) {
  {
    const std::scoped_lock lock(mutex_);
    failure_.Update(status);
  }
  stop_.request_stop();
}

}  // namespace tensorcmp
