#include "client/remote/client_stream.h"

#include "net/metadata.h"

namespace tensorcmp {
namespace {

// A cancelled call that is not stuck ends well within this.
constexpr Duration kCancelWait{200};

std::optional<Admission> AdmissionOf(
    const std::multimap<grpc::string_ref, grpc::string_ref>& headers) {
  if (!headers.contains(kAdmittedHeader)) return std::nullopt;
  const auto header = [&](const char* name) {
    const auto found = headers.find(name);
    return found == headers.end() ? "" : std::string(found->second.data(), found->second.size());
  };
  return Admission{header(kAdmittedHeader), header(kHardwareHeader),
                   ParseInteger<int64_t>(header(kStoreHeader)).value_or(0)};
}

}  // namespace

ClientStream::Owner ClientStream::Open(std::shared_ptr<Channel> channel, Duration heartbeat,
                                       OnResponse on_response) {
  Owner stream(new ClientStream(std::move(channel)));
  stream->on_response_ = std::move(on_response);
  stream->channel_->Authorize(stream->context_);
  stream->context_.AddMetadata(kHeartbeatHeader, std::to_string(heartbeat.count()));
  stream->channel_->stub->async()->CompareStream(&stream->context_, stream.get());
  stream->AddHold();  // Close removes it. Writes start outside gRPC's reactions.
  stream->StartRead(&stream->response_);
  stream->StartCall();
  return stream;
}

void ClientStream::Deleter::operator()(ClientStream* stream) const {
  {
    std::unique_lock lock(stream->mutex_);
    const auto is_done = [stream] { return stream->status_.has_value(); };
    stream->is_orphan_ = !stream->changed_.wait_for(lock, kCancelWait, is_done);
    if (stream->is_orphan_) return;
  }
  delete stream;
}

std::optional<Admission> ClientStream::AwaitAdmission() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return has_headers_ || is_abandoned_; });
  return admission_;
}

bool ClientStream::Write() {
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

bool ClientStream::AwaitResponses(const std::function<bool()>& is_done) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return is_done() || has_read_all_ || is_abandoned_; });
  return !has_read_all_ && !is_abandoned_;
}

ClientStream::FinalStatus ClientStream::Close(Duration longest) {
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
  FinalStatus ending{status_.value_or(grpc::Status::CANCELLED),
                     status_ && context_.GetServerTrailingMetadata().contains(kReleasedTrailer)};
  on_response_ = nullptr;
  const bool is_open = !status_;
  lock.unlock();
  if (is_open) Abandon();
  return ending;
}

void ClientStream::Abandon() {
  context_.TryCancel();
  const std::scoped_lock lock(mutex_);
  is_abandoned_ = true;
  changed_.notify_all();
}

bool ClientStream::ConsumeActivity() {
  const std::scoped_lock lock(mutex_);
  return has_heard_.exchange(false) || (has_read_all_ && !is_writing_ && !is_closing_);
}

void ClientStream::OnReadInitialMetadataDone(bool ok) {
  has_heard_ = true;
  const std::scoped_lock lock(mutex_);
  has_headers_ = true;
  if (ok) admission_ = AdmissionOf(context_.GetServerInitialMetadata());
  changed_.notify_all();
}

void ClientStream::OnReadDone(bool ok) {
  has_heard_ = true;
  {
    const std::scoped_lock lock(mutex_);
    has_read_all_ = !ok;
    if (ok && on_response_) on_response_(response_);
    changed_.notify_all();
  }
  if (ok) StartRead(&response_);
}

void ClientStream::OnWriteDone(bool ok) {
  const std::scoped_lock lock(mutex_);
  is_writing_ = false;
  write_failed_ = !ok;
  changed_.notify_all();
}

void ClientStream::OnDone(const grpc::Status& status) {
  {
    const std::scoped_lock lock(mutex_);
    status_ = status;
    changed_.notify_all();
    if (!is_orphan_) return;
  }
  delete this;
}

}  // namespace tensorcmp
