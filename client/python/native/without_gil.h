// Coordinates work that runs without the GIL with forks in other threads.
#pragma once

#include <nanobind/nanobind.h>

#include <functional>

namespace tensorcmp::python {

// Releases the GIL. Meanwhile a fork waits, since its child would inherit whatever lock is held.
class WithoutGil {
 public:
  WithoutGil();
  ~WithoutGil();
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;

  // Calls `work` with the GIL, and lets a waiting fork go ahead. The thread must hold no lock.
  void Pause(const std::function<void()>& work) const;

 private:
  nanobind::gil_scoped_release released_;
};

// Makes os.fork wait for that work. Call it before the first WithoutGil.
void RegisterForkHooks();

}  // namespace tensorcmp::python
