#include "server/server_stream.h"

namespace tensorcmp {
namespace {

constexpr size_t kInboxBytes = 4 << 20;
// Less than this is no progress, or a byte now and then would keep a slot for ever.
constexpr size_t kProgressBytes = 64 << 10;

// A small message may keep a whole network buffer alive.
size_t MemoryCost(const grpc::ByteBuffer& message) { return message.Length() + (8 << 10); }

}  // namespace

std::shared_ptr<ServerStream> ServerStream::Make(grpc::CallbackServerContext& context,
                                                 Options options) {
  auto stream = std::make_shared<ServerStream>(context, std::move(options));
  stream->self_ = stream;
  return stream;
}

Received ServerStream::Take() {
  ReadIfRoom();
  Lock lock(mutex_);
  TENSORCMP_RETURN_IF_ERROR(
      Await(lock, [this] { return input_ended_ || !inbox_.empty(); }, "send more"));
  if (inbox_.empty()) return std::nullopt;
  grpc::ByteBuffer message;
  message.Swap(&inbox_.front());
  inbox_.pop_front();
  inbox_cost_ -= MemoryCost(message);
  received_bytes_ += message.Length();
  bytes_since_progress_ += message.Length();
  if (bytes_since_progress_ >= kProgressBytes) ResetIdleTimer();
  lock.unlock();
  ReadIfRoom();
  return message;
}

bool ServerStream::HasInput() {
  const std::scoped_lock lock(mutex_);
  return !inbox_.empty();
}

absl::Status ServerStream::Write(const grpc::ByteBuffer& message) {
  Lock lock(mutex_);
  const auto is_sent = [this] { return !writing_; };
  TENSORCMP_RETURN_IF_ERROR(Await(lock, is_sent, "read its responses"));
  StartSending(lock, message);
  TENSORCMP_RETURN_IF_ERROR(Await(lock, is_sent, "read its responses"));
  ResetIdleTimer();
  return absl::OkStatus();
}

absl::Status ServerStream::KeepAlive() {
  Lock lock(mutex_);
  SendHeartbeatIfDue(lock);
  return CheckInterrupted();
}

absl::Status ServerStream::CauseOfCancel() {
  Lock lock(mutex_);
  // OnCancel may come before the read that failed has ended.
  changed_.wait_for(lock, std::chrono::seconds(1), [this] { return !reading_; });
  return read_failure_.ok() ? CheckInterrupted() : read_failure_;
}

void ServerStream::End(const grpc::Status& status) {
  {
    // A client that does not read cannot be sent a status either. If its socket is full, even a
    // cancel leaves the write pending until the connection ends.
    Lock lock(mutex_);
    const auto is_sent = [this] { return !writing_; };
    if (!changed_.wait_for(lock, std::chrono::seconds(1), is_sent)) {
      lock.unlock();
      context_.TryCancel();
      lock.lock();
      if (writing_) {
        status_after_write_ = status;
        return;
      }
    }
  }
  const std::scoped_lock starting(start_mutex_);
  ended_ = true;
  Finish(status);
}

absl::Status ServerStream::Await(Lock& lock, const std::function<bool()>& is_ready,
                                 std::string_view client_should) {
  while (true) {
    TENSORCMP_RETURN_IF_ERROR(CheckInterrupted());
    if (is_ready()) return absl::OkStatus();
    if (waited_ >= options_.idle_timeout) {
      return absl::DeadlineExceededError(
          absl::StrCat("the server waited ", DurationText(options_.idle_timeout),
                       " for the client to ", client_should, ", which is its --idle-timeout"));
    }
    const Clock::time_point start = Clock::now();
    const bool was_writing = writing_;
    changed_.wait_until(lock, options_.server_stop,
                        std::min(start + options_.idle_timeout - waited_, NextHeartbeatTime()),
                        [&] { return is_ready() || cancelled_ || writing_ != was_writing; });
    waited_ += Clock::now() - start;
    SendHeartbeatIfDue(lock);
  }
}

void ServerStream::SendHeartbeatIfDue(Lock& lock) {
  if (!cancelled_ && Clock::now() >= NextHeartbeatTime()) StartSending(lock, options_.heartbeat);
}

ServerStream::Clock::time_point ServerStream::NextHeartbeatTime() const {
  return options_.heartbeat_interval && !writing_ ? last_sent_ + *options_.heartbeat_interval
                                                  : Clock::time_point::max();
}

absl::Status ServerStream::CheckInterrupted() const {
  if (cancelled_) return absl::CancelledError("the call was cancelled");
  if (!options_.server_stop.stop_requested()) return absl::OkStatus();
  return absl::UnavailableError("the server stopped before the call had ended; try again");
}

void ServerStream::ResetIdleTimer() {
  waited_ = {};
  bytes_since_progress_ = 0;
}

void ServerStream::StartSending(Lock& lock, const grpc::ByteBuffer& message) {
  outgoing_ = message;
  writing_ = true;
  lock.unlock();
  StartWrite(&outgoing_);
  lock.lock();
}

void ServerStream::ReadIfRoom() {
  const std::scoped_lock starting(start_mutex_);
  {
    const std::scoped_lock lock(mutex_);
    if (ended_ || input_ended_ || reading_ || inbox_cost_ >= kInboxBytes) return;
    reading_ = true;
  }
  StartReceiving(context_, [self = shared_from_this()](Received received) {
    self->OnReceived(std::move(received));
  });
}

void ServerStream::OnReceived(Received received) {
  {
    const std::scoped_lock lock(mutex_);
    reading_ = false;
    read_failure_ = received.status();
    cancelled_ |= !received.ok();
    input_ended_ = !received.ok() || !received->has_value();
    if (!input_ended_) {
      inbox_cost_ += MemoryCost(**received);
      inbox_.emplace_back().Swap(&**received);
    }
  }
  changed_.notify_all();
  ReadIfRoom();
}

void ServerStream::OnWriteDone(bool ok) {
  Lock lock(mutex_);
  writing_ = false;
  cancelled_ |= !ok;
  last_sent_ = Clock::now();
  changed_.notify_all();
  const std::optional<grpc::Status> status = status_after_write_;
  lock.unlock();
  if (status) End(*status);
}

void ServerStream::OnCancel() {
  const std::scoped_lock lock(mutex_);
  cancelled_ = true;
  changed_.notify_all();
}

void ServerStream::OnDone() {
  options_.call_token.reset();
  const std::shared_ptr<ServerStream> last = std::move(self_);
}

}  // namespace tensorcmp
