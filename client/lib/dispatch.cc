#include "client/lib/dispatch.h"

#include <algorithm>
#include <random>

#include "absl/cleanup/cleanup.h"

namespace tensorcmp {
namespace {

// Clients that only wait wake rarely, since a thousand of them may share one machine.
constexpr Duration kWatchInterval{50}, kIdleWatchInterval{500};
constexpr Duration kDefaultPatience = std::chrono::minutes(1);
// Pauses double up to the usual one, and beyond that only with the length of the wait.
constexpr Duration kFirstPause{10}, kUsualPause{500}, kLongestPause{5000};
constexpr Duration kFirstNotice = std::chrono::seconds(2), kNextNotice = std::chrono::seconds(30);
// Less than this does not pay for another call.
constexpr int64_t kLaneBytes = 16 << 20;
// Short calls let a stopping server finish, and let waiting clients have their turn.
constexpr int64_t kCallBytes = 256 << 20;
constexpr size_t kCallPairs = 1 << 16;

// Whether the call might succeed on another server, or on this one after a restart.
bool IsPassing(const grpc::Status& status) {
  constexpr std::array kCodes = {grpc::UNAVAILABLE, grpc::INTERNAL, grpc::CANCELLED, grpc::UNKNOWN,
                                 grpc::DEADLINE_EXCEEDED};
  return std::ranges::count(kCodes, status.error_code()) > 0;
}

}  // namespace

Dispatch::~Dispatch() {
  stop_.request_stop();
  while (Watch()) {
  }
  lanes_.clear();  // Waits for their threads.
}

absl::Status Dispatch::Run(const Client::Advance& advance) {
  const std::optional<Duration> timeout = connection_.options().timeout;
  const Clock::time_point start = Clock::now();
  const int lanes = LanesWanted();
  int64_t reported = 0;
  StartLane();
  for (bool is_running = true; is_running;) {
    is_running = Watch();
    std::unique_lock lock(mutex_);
    // A server that is full or away should meet one call of ours, not several.
    const bool may_add = wants_more_lanes_;
    const absl::Status trouble = last_trouble_;
    const std::optional<std::string> notice = TakeWaitNotice();
    lock.unlock();
    if (notice && connection_.options().on_wait) connection_.options().on_wait(*notice);
    while (is_running && may_add && std::ssize(lanes_) < lanes) StartLane();
    if (is_running && timeout && Clock::now() - start >= *timeout) {
      Fail(absl::DeadlineExceededError(
          absl::StrCat("the comparison did not end within its timeout of ", DurationText(*timeout),
                       trouble.ok() ? "" : "; ", trouble.message())));
    }
    const int64_t more = std::max<int64_t>(ElementsUnderWay() - reported, 0);
    reported += more;
    advance(more);
  }
  for (std::future<void>& lane : lanes_) lane.get();  // Passes on what a source has thrown.
  return failure_;
}

int Dispatch::LanesWanted() {
  int64_t bytes = 0;
  for (const Shipment& shipment : backlog_.shipments()) {
    // These are read in place, as fast in one call as in several.
    if (shipment.Takes(v1::ROUTE_DEVICE_HANDLE) || shipment.Takes(v1::ROUTE_FILE_RANGE)) return 1;
    for (const Tensor* tensor : shipment.pair().operands()) {
      if (tensor == nullptr || shipment.pair().ComparedCount() == 0) continue;
      bytes += std::min(SizeBytes(tensor->type, CountOf(tensor->shape)), kCallBytes);
    }
  }
  const int64_t pairs = std::ssize(backlog_.shipments());
  return static_cast<int>(
      std::min<int64_t>({pairs, bytes / kLaneBytes, connection_.options().streams}));
}

void Dispatch::StartLane() {
  const std::scoped_lock lock(mutex_);
  lanes_.push_back(std::async(std::launch::async, [this] {
    const absl::Cleanup leave = [this] {
      if (std::uncaught_exceptions() > 0) stop_.request_stop();
      const std::scoped_lock leaving(mutex_);
      --running_lanes_;
      changed_.notify_all();
    };
    RunLane();
  }));
  ++running_lanes_;
}

// A lane that returns pairs to the backlog goes on, so the last lane to end leaves none.
void Dispatch::RunLane() {
  for (Duration longest_pause = kFirstPause; !stop_.stop_requested();) {
    const std::optional<size_t> first = backlog_.Take();
    if (!first) return;
    std::vector<size_t> taken = {*first};
    size_t answered = 0;
    const absl::Status status = Call(taken, answered);
    const bool has_progressed = answered > 0;
    backlog_.Settle(taken);
    if (has_progressed) longest_pause = kFirstPause;

    std::unique_lock lock(mutex_);
    if (has_progressed) waited_ = last_busy_ = last_notice_ = {};
    if (stop_.stop_requested()) return;
    if (!status.ok() && (!absl::IsUnavailable(status) || !MayWait())) {
      lock.unlock();
      return Fail(status);
    }
    last_trouble_ = status;
    if (status.ok()) continue;
    // At random, so that refused clients do not come back together.
    std::random_device random;
    const Duration pause = longest_pause * std::uniform_int_distribution(50, 100)(random) / 100;
    changed_.wait_for(lock, stop_.get_token(), pause, [this] { return !backlog_.HasWaiting(); });
    longest_pause =
        std::min(2 * longest_pause, std::clamp(waited_ / 8, kUsualPause, kLongestPause));
  }
}

absl::Status Dispatch::Call(std::vector<size_t>& taken, size_t& answered) {
  TENSORCMP_RETURN_IF_ERROR(ConsultServer());
  TENSORCMP_ASSIGN_OR_RETURN(const std::shared_ptr<Channel> channel,
                             connection_.Open(stop_.get_token()));
  const Duration silence = connection_.options().silence;
  Upload upload(channel, backlog_, silence, stop_.get_token());
  std::optional<std::string> machine;
  const auto locked = [this](const auto& change) {
    const std::scoped_lock lock(mutex_);
    change();
    changed_.notify_all();
  };
  locked([&] { uploads_.insert(&upload); });
  const absl::Cleanup forget = [&] {
    locked([&] {
      uploads_.erase(&upload);
      admitted_calls_ -= machine ? 1 : 0;
    });
  };
  machine = upload.Begin(options_);
  if (machine) {
    locked([this] {
      ++admitted_calls_;
      wants_more_lanes_ = true;
    });
    Fill(upload, *machine, taken);
  }
  Pipe::Ending ending = upload.Finish();
  answered = upload.answered_pairs();
  if (upload.was_silent()) connection_.Discard(channel);
  if (!IsPassing(ending.status)) return connection_.FromGrpc(ending.status);

  const absl::Status trouble =
      upload.was_silent()
          ? connection_.Unavailable("it has been silent for " + DurationText(silence))
          : absl::UnavailableError(connection_.FromGrpc(ending.status).message());
  if (!machine && ending.is_from_server) locked([this] { last_busy_ = waited_; });
  const bool is_refusal =
      !machine || (ending.is_from_server && ending.status.error_code() == grpc::UNAVAILABLE);
  if (is_refusal || stop_.stop_requested()) return trouble;
  const absl::Status loss = backlog_.NoteLoss(std::span(taken).subspan(answered));
  if (!loss.ok()) Fail(Within(absl::StrCat(loss.message(), "; the last time"), trouble));
  return trouble;
}

// With handles there is one lane, so no other has a shipment.
absl::Status Dispatch::ConsultServer() {
  if (has_consulted_) return absl::OkStatus();
  const auto by_handle = [](const Shipment& each) { return each.Takes(v1::ROUTE_DEVICE_HANDLE); };
  if (std::ranges::any_of(backlog_.shipments(), by_handle)) {
    TENSORCMP_ASSIGN_OR_RETURN(const auto server, connection_.GetInfo(stop_.get_token()));
    for (Shipment& shipment : backlog_.shipments()) shipment.Consult(server);
  }
  has_consulted_ = true;
  return absl::OkStatus();
}

void Dispatch::Fill(Upload& upload, const std::string& machine, std::vector<size_t>& taken) {
  while (true) {
    upload.Send(taken.back(), backlog_.shipments()[taken.back()].Pack(machine));
    const bool is_full = taken.size() == kCallPairs || upload.streamed_bytes() >= kCallBytes ||
                         upload.copied_bytes() > connection_.options().copy_bytes_per_call;
    const std::optional<size_t> next =
        is_full || !upload.is_open() ? std::nullopt : backlog_.Take();
    if (!next) return;
    taken.push_back(*next);
  }
}

bool Dispatch::MayWait() {
  const RemoteOptions& options = connection_.options();
  if (admitted_calls_ > 0) return true;
  if (options.patience) return waited_ < *options.patience;
  // A timeout ends the wait by itself.
  return connection_.may_have_server() &&
         (options.timeout || waited_ - last_busy_ < kDefaultPatience);
}

std::optional<std::string> Dispatch::TakeWaitNotice() {
  const Duration due = last_notice_ == Duration() ? kFirstNotice : last_notice_ + kNextNotice;
  if (waited_ < due || last_trouble_.ok() || stop_.stop_requested()) return std::nullopt;
  last_notice_ = waited_;
  return absl::StrCat("still trying after ",
                      DurationText(std::chrono::floor<std::chrono::seconds>(waited_)), ": ",
                      last_trouble_.message());
}

bool Dispatch::Watch() {
  std::unique_lock lock(mutex_);
  const bool is_idle = admitted_calls_ == 0 && waited_ >= kFirstNotice && !stop_.stop_requested();
  const Duration interval = is_idle ? kIdleWatchInterval : kWatchInterval;
  if (running_lanes_ > 0) changed_.wait_for(lock, interval);
  // While this process is suspended, it is not the servers that are silent.
  const auto elapsed = std::chrono::duration_cast<Duration>(Clock::now() - last_watch_);
  last_watch_ += elapsed;
  const Duration counted = std::min(elapsed, interval + 3 * kWatchInterval);
  for (Upload* upload : uploads_) upload->Watch(counted);
  if (admitted_calls_ == 0) waited_ += counted;
  return running_lanes_ > 0;
}

int64_t Dispatch::ElementsUnderWay() {
  int64_t elements = backlog_.answered_elements();
  const std::scoped_lock lock(mutex_);
  for (const Upload* upload : uploads_) elements += upload->elements_under_way();
  return elements;
}

void Dispatch::Fail(const absl::Status& status) {
  {
    const std::scoped_lock lock(mutex_);
    failure_.Update(status);
  }
  stop_.request_stop();
}

}  // namespace tensorcmp
