#include "client/python/native/without_gil.h"

#include <condition_variable>
#include <mutex>

#include "absl/base/thread_annotations.h"
#include "absl/cleanup/cleanup.h"

namespace tensorcmp::python {
namespace {

// Admits any number of workers, or else any number of forks. Forks have priority.
class ForkGate {
 public:
  void EnterWorker() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return forks_ == 0; });
    ++workers_;
  }
  void LeaveWorker() { Leave(workers_); }

  void EnterFork() {
    std::unique_lock lock(mutex_);
    ++forks_;
    changed_.wait(lock, [this] { return workers_ == 0; });
  }
  void LeaveFork() { Leave(forks_); }

 private:
  void Leave(int& count) {
    const std::scoped_lock lock(mutex_);
    if (--count == 0) changed_.notify_all();
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  int workers_ ABSL_GUARDED_BY(mutex_) = 0;
  int forks_ ABSL_GUARDED_BY(mutex_) = 0;
};

// It is never destroyed, since daemon threads may be waiting at it. A child gets a new one.
ForkGate* gate = nullptr;

}  // namespace

WithoutGil::WithoutGil() { gate->EnterWorker(); }

WithoutGil::~WithoutGil() { gate->LeaveWorker(); }

void WithoutGil::Pause(const std::function<void()>& work) const {
  gate->LeaveWorker();
  const absl::Cleanup resume = [] { gate->EnterWorker(); };
  const nanobind::gil_scoped_acquire gil;
  work();
}

void RegisterForkHooks() {
  namespace nb = nanobind;
  gate = new ForkGate;
  const auto before = [] {
    const nb::gil_scoped_release released;
    gate->EnterFork();
  };
  nb::module_::import_("os").attr("register_at_fork")(
      nb::arg("before") = nb::cpp_function(before),
      nb::arg("after_in_parent") = nb::cpp_function([] { gate->LeaveFork(); }),
      nb::arg("after_in_child") = nb::cpp_function([] { gate = new ForkGate; }));
}

}  // namespace tensorcmp::python
