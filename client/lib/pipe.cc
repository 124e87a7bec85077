#include "client/lib/pipe.h"

#include "core/metadata.h"

namespace tensorcmp {

// A cancelled call that is not stuck ends well within this.
constexpr Duration kCancelWait{200};

Pipe::Owner Pipe::Open(std::shared_ptr<Channel> channel, Duration heartbeat,
                       OnResponse on_response) {
  Owner pipe(new Pipe(std::move(channel)));
  pipe->on_response_ = std::move(on_response);
  pipe->channel_->Authorize(pipe->context_);
  pipe->context_.AddMetadata(kHeartbeatHeader, std::to_string(heartbeat.count()));
  pipe->channel_->stub->async()->CompareStream(&pipe->context_, pipe.get());
  pipe->AddHold();  // Until Close, since writes start outside gRPC's reactions.
  pipe->StartRead(&pipe->response_);
  pipe->StartCall();
  return pipe;
}

void Pipe::Drop::operator()(Pipe* pipe) const {
  {
    std::unique_lock lock(pipe->mutex_);
    const auto is_done = [pipe] { return pipe->status_.has_value(); };
    pipe->is_orphan_ = !pipe->changed_.wait_for(lock, kCancelWait, is_done);
    if (pipe->is_orphan_) return;
  }
  delete pipe;
}

std::optional<std::string> Pipe::AwaitAdmission() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return has_headers_ || is_abandoned_; });
  return machine_;
}

bool Pipe::Write() {
  {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return !is_writing_ || is_abandoned_; });
    if (write_failed_ || is_abandoned_) return false;
    is_writing_ = true;
  }
  StartWrite(&request());
  ++writes_;
  return true;
}

Pipe::Ending Pipe::Close(Duration longest) {
  const auto end =
      std::chrono::steady_clock::now() + std::min<Duration>(longest, std::chrono::years(1));
  std::unique_lock lock(mutex_);
  is_closing_ = true;
  changed_.wait_until(lock, end, [this] { return !is_writing_ || is_abandoned_; });
  const bool may_half_close = !is_writing_;
  lock.unlock();
  if (may_half_close) StartWritesDone();
  RemoveHold();
  lock.lock();
  changed_.wait_until(lock, end, [this] { return status_ || is_abandoned_; });
  Ending ending{status_.value_or(grpc::Status::CANCELLED),
                status_ && context_.GetServerTrailingMetadata().contains(kReleasedTrailer)};
  on_response_ = nullptr;
  const bool is_open = !status_;
  lock.unlock();
  if (is_open) Abandon();
  return ending;
}

void Pipe::Abandon() {
  context_.TryCancel();
  const std::scoped_lock lock(mutex_);
  is_abandoned_ = true;
  changed_.notify_all();
}

bool Pipe::TakeSignOfLife() {
  const std::scoped_lock lock(mutex_);
  return has_heard_.exchange(false) || (has_read_all_ && !is_writing_ && !is_closing_);
}

void Pipe::OnReadInitialMetadataDone(bool ok) {
  has_heard_ = true;
  const std::scoped_lock lock(mutex_);
  has_headers_ = true;
  if (ok) {
    const auto& headers = context_.GetServerInitialMetadata();
    const auto admitted = headers.find(kAdmittedHeader);
    if (admitted != headers.end())
      machine_.emplace(admitted->second.data(), admitted->second.size());
  }
  changed_.notify_all();
}

void Pipe::OnReadDone(bool ok) {
  has_heard_ = true;
  has_read_all_ = !ok;
  if (!ok) return;
  {
    const std::scoped_lock lock(mutex_);
    if (on_response_) on_response_(response_);
  }
  StartRead(&response_);
}

void Pipe::OnWriteDone(bool ok) {
  const std::scoped_lock lock(mutex_);
  is_writing_ = false;
  write_failed_ = !ok;
  changed_.notify_all();
}

void Pipe::OnDone(const grpc::Status& status) {
  {
    const std::scoped_lock lock(mutex_);
    status_ = status;
    changed_.notify_all();
    if (!is_orphan_) return;
  }
  delete this;
}

}  // namespace tensorcmp
