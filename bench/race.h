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

// Registers a benchmark. `prepare` runs only if that is selected. The benchmark's label gives our
// ratio to each rival, and its counter kRateCounter our rate.
inline constexpr std::string_view kRateCounter = "GB/s";
void AddRace(const std::string& name, std::function<absl::StatusOr<Contenders>()> prepare);

// With 0, each race takes as many rounds as it needs.
void SetRounds(size_t rounds);

// Whether a race could not be run, or met a wrong answer.
bool AnyRaceFailed();

// The CPU time, on all threads, that the races so far took to make their data and answers.
double PreparationSeconds();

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

  static absl::StatusOr<Case> Of(absl::StatusOr<Workload> workload);
  // The last one of noise is kept, since every other kind of data is raced against it.
  static absl::StatusOr<Case> Make(const Preparer& preparer, const Pairing& pairing, Errors errors,
                                   int64_t elements, int64_t tensors = 1);

  // The same case on a copy of the data, as CopyTo makes it.
  absl::StatusOr<Case> CopiedTo(const Preparer& preparer,
                                std::shared_ptr<std::byte> block = nullptr) const;

  double bytes() const { return static_cast<double>(workload.size_bytes); }
  // A whole call of the C++ library, up to the finished report.
  Contender ComparedBy(std::shared_ptr<Client> client, std::string name = "ours",
                       double target = 0) const;
};

}  // namespace tensorcmp::bench
