#include "server/stream_call.h"

#include <thread>

#include "core/comparison.h"

namespace tensorcmp {
namespace {

constexpr size_t kInboxBytes = 8 << 20;

// Even an empty message takes memory.
size_t Weight(const v1::CompareStreamRequest& request) { return request.ByteSizeLong() + 1024; }

absl::Status Cancelled() { return absl::CancelledError("the call was cancelled"); }

}  // namespace

StreamCall* StreamCall::Start(Backend& backend, Access access, absl::StatusOr<Slots::Slot> slot,
                              Conclude conclude) {
  const auto call = std::make_shared<StreamCall>();
  call->self_ = call;
  if (!slot.ok()) {
    call->End(conclude(slot.status()));
    return call.get();
  }
  call->ReadIfRoom();
  std::thread([call, &backend, access = std::move(access), slot = *std::move(slot),
               conclude = std::move(conclude)]() mutable {
    const absl::Status status = call->Work(backend, access);
    slot.reset();
    call->End(conclude(status));
  }).detach();
  return call.get();
}

absl::Status StreamCall::Work(Backend& backend, const Access& access) {
  Comparison comparison(backend,
                        {[this](const auto& response) { return Write(response); },
                         [this](int64_t) { return CheckCancelled(); }},
                        access);
  while (true) {
    if (InboxIsEmpty()) TENSORCMP_RETURN_IF_ERROR(comparison.Flush());
    TENSORCMP_ASSIGN_OR_RETURN(const Request request, Take());
    ReadIfRoom();
    TENSORCMP_RETURN_IF_ERROR(comparison.Handle(request));
    if (request->has_finish()) return absl::OkStatus();
  }
}

void StreamCall::End(const grpc::Status& status) {
  const std::scoped_lock starting(start_mutex_);
  ended_ = true;
  Finish(status);
}

void StreamCall::ReadIfRoom() {
  const std::scoped_lock starting(start_mutex_);
  std::unique_lock lock(mutex_);
  if (ended_ || input_ended_ || incoming_ != nullptr || inbox_bytes_ >= kInboxBytes) return;
  incoming_ = std::make_shared<v1::CompareStreamRequest>();
  v1::CompareStreamRequest* request = incoming_.get();
  lock.unlock();
  StartRead(request);
}

void StreamCall::OnReadDone(bool ok) {
  {
    const std::scoped_lock lock(mutex_);
    input_ended_ = !ok || incoming_->has_finish();
    if (ok) {
      inbox_bytes_ += Weight(*incoming_);
      inbox_.push_back(incoming_);
    }
    incoming_ = nullptr;
  }
  changed_.notify_all();
  ReadIfRoom();
}

bool StreamCall::InboxIsEmpty() {
  const std::scoped_lock lock(mutex_);
  return inbox_.empty();
}

absl::StatusOr<StreamCall::Request> StreamCall::Take() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [this] { return cancelled_ || input_ended_ || !inbox_.empty(); });
  if (cancelled_) return Cancelled();
  if (inbox_.empty()) return absl::AbortedError("the stream ended without finish");
  Request request = std::move(inbox_.front());
  inbox_.pop_front();
  inbox_bytes_ -= Weight(*request);
  return request;
}

absl::Status StreamCall::Write(const v1::CompareStreamResponse& response) {
  std::unique_lock lock(mutex_);
  writing_ = true;
  lock.unlock();
  StartWrite(&response);
  lock.lock();
  changed_.wait(lock, [this] { return !writing_; });
  return cancelled_ ? Cancelled() : absl::OkStatus();
}

void StreamCall::OnWriteDone(bool ok) {
  const std::scoped_lock lock(mutex_);
  writing_ = false;
  cancelled_ |= !ok;
  changed_.notify_all();
}

absl::Status StreamCall::CheckCancelled() {
  const std::scoped_lock lock(mutex_);
  return cancelled_ ? Cancelled() : absl::OkStatus();
}

void StreamCall::OnCancel() {
  const std::scoped_lock lock(mutex_);
  cancelled_ = true;
  changed_.notify_all();
}

void StreamCall::OnDone() { const std::shared_ptr<StreamCall> last = std::move(self_); }

}  // namespace tensorcmp
