// Three servers, one of which is lost in the middle of a run.
#include <csignal>
#include <deque>
#include <mutex>
#include <random>

#include "absl/strings/str_join.h"
#include "tests/farm/workload.h"

namespace tensorcmp {
namespace {

using namespace std::chrono_literals;

struct Fault {
  std::string name;
  int signal;
  std::string drain_timeout;
  int exit_status;
};

void PrintTo(const Fault& fault, std::ostream* out) { *out << fault.name; }

struct Pool {
  explicit Pool(const Arguments& flags) {
    for (int i = 0; i < 3; ++i) servers.emplace_back("cpu", Arguments{}, flags);
  }

  std::string Address(bool by_socket) const {
    return absl::StrJoin(servers, ",", [by_socket](std::string* out, const ServerProcess& server) {
      *out += by_socket ? server.socket() : server.tcp();
    });
  }

  std::deque<ServerProcess> servers;
};

class Losses : public testing::TestWithParam<Fault> {};

TEST_P(Losses, LeaveTheReportAsItWouldHaveBeen) {
  const Fault& fault = GetParam();
  const Workload work(1000, 16 << 10);
  const std::string right = Answer(*MakeLocalClient(), work.pairs());
  const unsigned seed = std::random_device()();
  SCOPED_TRACE(absl::StrCat("seed ", seed));
  std::mt19937 random(seed);
  for (int round = 0; round < ShortOrLong(2, 40); ++round) {
    Pool pool({"--drain-timeout", fault.drain_timeout});
    ServerProcess* victim = nullptr;
    std::once_flag once;
    // While a pair is being read, its call holds a slot. So there is a victim with work in hand.
    const auto strike = [&] {
      for (size_t i = random(), tries = 0; victim == nullptr && tries < 3; ++i, ++tries) {
        if (!IsIdle(pool.servers[i % 3])) victim = &pool.servers[i % 3];
      }
      if (victim != nullptr) kill(victim->process().id(), fault.signal);
    };
    const auto pairs = work.Hooked(random() % 1000, [&] { std::call_once(once, strike); });
    const auto client = MakeRemoteClient(pool.Address(round % 2 == 1), {.silence = 2s});
    const std::string answer = Answer(*client, pairs);
    EXPECT_TRUE(answer == right) << answer.substr(0, 300);
    // The same client goes on, while the victim is still as it was left.
    EXPECT_TRUE(Answer(*client, work.pairs()) == right);
    ASSERT_NE(victim, nullptr);
    kill(victim->process().id(), SIGCONT);
    EXPECT_EQ(victim->Stop().status, fault.exit_status);
  }
}

INSTANTIATE_TEST_SUITE_P(, Losses,
                         testing::Values(Fault{"killed", SIGKILL, "25s", 128 + SIGKILL},
                                         Fault{"drained", SIGTERM, "25s", 0},
                                         Fault{"cut_short", SIGTERM, "0s", 0},
                                         Fault{"frozen", SIGSTOP, "25s", 0}),
                         testing::PrintToStringParamName());

TEST(Spreading, OneLargeRequestUsesSeveralServersAtOnce) {
  const Workload work(64, 256 << 10);
  Pool pool({});
  const auto busy = [&] { return std::ranges::count_if(pool.servers, std::not_fn(IsIdle)); };
  // The first pairs keep their calls open until two servers have one.
  std::atomic<bool> has_spread = false;
  const auto wait = [&] {
    EXPECT_TRUE(Eventually([&] { return has_spread || (busy() > 1 && (has_spread = true)); }));
  };
  std::vector<TensorPair> pairs = work.pairs();
  for (size_t i = 0; i < 4; ++i) pairs[i] = work.Hooked(i, wait)[i];
  EXPECT_TRUE(Answer(*MakeRemoteClient(pool.Address(false)), pairs) ==
              Answer(*MakeLocalClient(), work.pairs()));
}

}  // namespace
}  // namespace tensorcmp
