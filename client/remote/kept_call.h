// Keeps a call open between comparisons, and with it the server's mappings of device handles.
#pragma once

#include "client/remote/stream_call.h"

namespace tensorcmp {

// The class is thread-safe.
class KeptCall {
 public:
  // Calls are kept only while such a lease lives. The last one to go ends the call.
  static Lease Hold(const std::shared_ptr<KeptCall>& kept) {
    const std::scoped_lock lock(kept->mutex_);
    ++kept->holds_;
    return {kept.get(), [kept](const void* /*self*/) { kept->Release(); }};
  }

  bool is_held() {
    const std::scoped_lock lock(mutex_);
    return holds_ > 0;
  }

  // Returns null unless a call is kept and the server has not ended it.
  std::unique_ptr<StreamCall> Take() {
    std::unique_lock lock(mutex_);
    std::unique_ptr<StreamCall> call = std::move(call_);
    lock.unlock();
    return call != nullptr && !call->has_server_ended() ? std::move(call) : nullptr;
  }

  // The call has been parked. It is ended if there is no hold, or if another is kept already.
  void Keep(std::unique_ptr<StreamCall> call) {
    const std::scoped_lock lock(mutex_);
    if (holds_ > 0 && call_ == nullptr) call_.swap(call);
  }

 private:
  void Release() {
    std::unique_ptr<StreamCall> last;  // It ends after the lock is gone.
    const std::scoped_lock lock(mutex_);
    if (--holds_ == 0) last.swap(call_);
  }

  std::mutex mutex_;
  int holds_ ABSL_GUARDED_BY(mutex_) = 0;
  std::unique_ptr<StreamCall> call_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace tensorcmp
