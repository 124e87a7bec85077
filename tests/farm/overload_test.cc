// Far more clients than slots.
#include <future>

#include "tests/farm/workload.h"

namespace tensorcmp {
namespace {

using namespace std::chrono_literals;

// Printed only: a test judges no time.
double BestSeconds(const std::function<void()>& work) {
  std::chrono::duration<double> best = 1h;
  for (int round = 0; round < 9; ++round) {
    const auto start = std::chrono::steady_clock::now();
    work();
    best = std::min<std::chrono::duration<double>>(best, std::chrono::steady_clock::now() - start);
  }
  return best.count();
}

TEST(Overload, EveryClientGetsItsOwnAnswerInBoundedMemoryAndHealthAnswersThroughout) {
  const int clients = ShortOrLong(48, 200);
  const Workload work(clients, ShortOrLong(2 << 20, 8 << 20));
  ServerProcess server("cpu");
  const auto pair = [&](int i) { return std::span(work.pairs()).subspan(i, 1); };
  std::vector<std::string> right(clients);
  for (int i = 0; i < clients; ++i) right[i] = Answer(*MakeLocalClient(), pair(i));
  const auto alone = [&] { EXPECT_EQ(Answer(*MakeRemoteClient(server.tcp()), pair(0)), right[0]); };
  const double before = BestSeconds(alone);

  // The first clients keep their slots until one is refused. A fast machine would never fill up.
  std::promise<void> refusal;
  const std::shared_future<void> refused = refusal.get_future();
  const auto held = [&](int i) {
    const std::vector<TensorPair> pairs = work.Hooked(i, [refused] { refused.wait(); });
    return Answer(*MakeRemoteClient(server.tcp()), {&pairs[i], 1});
  };
  std::vector<std::future<std::string>> answers(clients);
  for (int i = 0; i < clients; ++i) answers[i] = std::async(std::launch::async, held, i);
  EXPECT_TRUE(Eventually(
      [&] { return server.process().err().find("slots are in use") != std::string::npos; }));
  EXPECT_EQ(CheckHealth(server.tcp()), absl::OkStatus());
  refusal.set_value();
  for (int i = 0; i < clients; ++i) {
    while (answers[i].wait_for(20ms) == std::future_status::timeout) {
      EXPECT_EQ(CheckHealth(server.tcp()), absl::OkStatus());
    }
    EXPECT_EQ(answers[i].get(), right[i]) << "client " << i;
  }
  EXPECT_TRUE(IsIdle(server));
  if (kMemoryIsOurs) {
    EXPECT_LT(server.PeakMemoryBytes(), 512 << 20);
  }
  std::cout << clients << " clients: the server's peak memory was "
            << (server.PeakMemoryBytes() >> 20) << " MiB, and afterwards it ran at "
            << before / BestSeconds(alone) << " of its speed before\n";
  EXPECT_EQ(server.Stop().status, 0);
}

}  // namespace
}  // namespace tensorcmp
