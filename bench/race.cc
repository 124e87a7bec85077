#include "bench/race.h"

#include <benchmark/benchmark.h>

#include <algorithm>
#include <ctime>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

namespace tensorcmp::bench {
namespace {

constexpr size_t kLeastRounds = 11, kMostRounds = 1001;
constexpr double kEnoughSeconds = 0.5;

size_t fixed_rounds = 0;
bool any_failed = false;
std::clock_t preparation_ticks = 0;

struct Quantiles {
  double median, low, high;  // The last two leave out a tenth of the rounds each.
};

Quantiles QuantilesOf(std::vector<double> values) {
  std::ranges::sort(values);
  const size_t tenth = values.size() / 10;
  return {values[values.size() / 2], values[tenth], values[values.size() - 1 - tenth]};
}

// Each contender's seconds in each round. One more round, before those, warms up.
absl::StatusOr<std::vector<std::vector<double>>> RunRounds(const Contenders& contenders) {
  const size_t least = fixed_rounds > 0 ? fixed_rounds : kLeastRounds;
  for (const Contender& contender : contenders) TENSORCMP_RETURN_IF_ERROR(contender.job().status());
  std::vector<std::vector<double>> seconds(contenders.size());
  const Stopwatch all;
  while (seconds[0].size() < least ||
         (fixed_rounds == 0 && seconds[0].size() < kMostRounds && all.seconds() < kEnoughSeconds)) {
    for (size_t i = 0; i < contenders.size(); ++i) {
      TENSORCMP_ASSIGN_OR_RETURN(seconds[i].emplace_back(), contenders[i].job());
    }
  }
  return seconds;
}

absl::Status Race(const absl::StatusOr<Contenders>& prepared, benchmark::State& state) {
  TENSORCMP_RETURN_IF_ERROR(prepared.status());
  const Contenders& contenders = *prepared;
  TENSORCMP_ASSIGN_OR_RETURN(const auto seconds, RunRounds(contenders));
  const double ours = QuantilesOf(seconds[0]).median;
  state.SetIterationTime(ours);
  state.counters[std::string(kRateCounter)] = contenders[0].amount / ours / 1e9;
  std::vector<std::string> labels;
  for (size_t i = 1; i < contenders.size(); ++i) {
    const Contender& rival = contenders[i];
    std::vector<double> ratios(seconds[i].size());
    for (size_t round = 0; round < ratios.size(); ++round) {
      ratios[round] = contenders[0].amount / seconds[0][round] / (rival.amount / seconds[i][round]);
    }
    const auto [median, low, high] = QuantilesOf(ratios);
    std::string& label = labels.emplace_back(
        absl::StrFormat("%.2f of %s (%.2f to %.2f)", median, rival.name, low, high));
    if (rival.target > 0) {
      absl::StrAppend(&label, median >= rival.target ? " meets " : " MISSES ", rival.target);
    }
    state.counters[rival.name] = median;
  }
  state.SetLabel(absl::StrJoin(labels, "; "));
  return absl::OkStatus();
}

}  // namespace

void AddRace(const std::string& name, std::function<absl::StatusOr<Contenders>()> prepare) {
  const auto run = [prepare = std::move(prepare)](benchmark::State& state) {
    while (state.KeepRunning()) {
      const std::clock_t start = std::clock();
      const absl::StatusOr<Contenders> contenders = prepare();
      preparation_ticks += std::clock() - start;
      const absl::Status status = Race(contenders, state);
      if (status.ok()) continue;
      any_failed = true;
      state.SkipWithError(std::string(status.message()));
    }
  };
  benchmark::RegisterBenchmark(name, run)->Iterations(1)->UseManualTime();
}

void SetRounds(size_t rounds) { fixed_rounds = rounds; }

bool AnyRaceFailed() { return any_failed; }

double PreparationSeconds() { return static_cast<double>(preparation_ticks) / CLOCKS_PER_SEC; }

absl::StatusOr<Case> Case::Of(absl::StatusOr<Workload> workload) {
  TENSORCMP_RETURN_IF_ERROR(workload.status());
  TENSORCMP_ASSIGN_OR_RETURN(Answer answer, Answer::Of(*workload));
  return Case{*std::move(workload), std::make_shared<const Answer>(std::move(answer))};
}

absl::StatusOr<Case> Case::Make(const Preparer& preparer, const Pairing& pairing, Errors errors,
                                int64_t elements, int64_t tensors) {
  static std::tuple<const Preparer*, std::string, int64_t, int64_t> kept_key;
  // It is never destroyed, since CUDA may have shut down by then.
  static auto& kept = *new absl::StatusOr<Case>;
  const auto make = [&] { return Of(MakeWorkload(preparer, pairing, errors, elements, tensors)); };
  if (errors != Errors::kNoise) return make();
  if (const decltype(kept_key) key{&preparer, pairing.name, elements, tensors}; key != kept_key) {
    kept = Case{};
    kept = make();
    kept_key = key;
  }
  return kept;
}

absl::StatusOr<Case> Case::CopiedTo(const Preparer& preparer,
                                    std::shared_ptr<std::byte> block) const {
  TENSORCMP_ASSIGN_OR_RETURN(Workload copy, CopyTo(preparer, workload, std::move(block)));
  return Case{std::move(copy), answer};
}

Contender Case::ComparedBy(std::shared_ptr<Client> client, std::string name, double target) const {
  const auto job = [client = std::move(client), *this]() -> absl::StatusOr<double> {
    const Stopwatch stopwatch;
    const absl::StatusOr<Report> report = client->Compare(workload.pairs, workload.options);
    const double seconds = stopwatch.seconds();
    TENSORCMP_RETURN_IF_ERROR(answer->Check(report));
    return seconds;
  };
  return {std::move(name), job, bytes(), target};
}

}  // namespace tensorcmp::bench
