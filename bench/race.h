// Times one job and its rivals in turns, so that a change in the machine's speed hits them alike.
#pragma once

#include <chrono>
#include <functional>

#include "bench/answer.h"
#include "client/lib/client.h"

namespace tensorcmp::bench {

// Runs once, checks its answer outside the timing, and returns the seconds that it took.
using Job = std::function<absl::StatusOr<double>()>;

struct Contender {
  std::string name;
  Job job;
  double amount = 1;  // Of work: bytes, unless the row says otherwise.
  double target = 0;  // For a rival: the least that our rate should be, over its rate.
};

// Ours first.
using Contenders = std::vector<Contender>;

// Registers a benchmark. `prepare` runs only if that is selected.
void AddRace(const std::string& name, std::function<absl::StatusOr<Contenders>()> prepare);

// With 0, each race takes as many rounds as it needs.
void SetRounds(size_t rounds);

// Whether a race could not be run, or met a wrong answer.
bool AnyRaceFailed();

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

// A workload with its answer.
struct Case {
  Workload workload;
  std::shared_ptr<const Answer> answer;

  static Case Of(Workload workload);
  // The last one of noise is kept, since every other kind of data is raced against it.
  static Case Make(const Pairing& pairing, Errors errors, int64_t elements, int64_t tensors = 1);

  double bytes() const { return static_cast<double>(workload.size_bytes); }
  // A whole call of the C++ library, up to the finished report.
  Contender ComparedBy(std::shared_ptr<Backend> backend, std::string name = "ours",
                       double target = 0) const;
};

}  // namespace tensorcmp::bench
