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

  std::vector<std::future<std::string>> answers(clients);
  for (int i = 0; i < clients; ++i) {
    answers[i] = std::async(std::launch::async,
                            [&, i] { return Answer(*MakeRemoteClient(server.tcp()), pair(i)); });
  }
  int checks = 0;
  for (int i = 0; i < clients; ++i) {
    for (; answers[i].wait_for(20ms) == std::future_status::timeout; ++checks) {
      EXPECT_EQ(CheckHealth(server.tcp()), absl::OkStatus());
    }
    EXPECT_EQ(answers[i].get(), right[i]) << "client " << i;
  }
  EXPECT_GT(checks, 0);
  EXPECT_THAT(server.process().err(), testing::HasSubstr("slots are in use"));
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
