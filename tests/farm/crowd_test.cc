// Real commands that start together, with default settings.
#include <grpcpp/create_channel.h>
#include <sys/wait.h>

#include <csignal>
#include <deque>
#include <thread>

#include "client/formats/tensor_file.h"
#include "tensorcmp/v1/service.grpc.pb.h"
#include "tests/farm/workload.h"

namespace tensorcmp {
namespace {

using testing::HasSubstr;

class Crowd : public testing::Test {
 protected:
  void SetUp() override {
    const Workload work(1, ShortOrLong(1 << 20, 4 << 20));
    ASSERT_OK(WriteSafetensors(actual_, {&*work.pairs()[0].actual, 1}));
    ASSERT_OK(WriteSafetensors(expected_, {&*work.pairs()[0].expected, 1}));
    right_ = Tensorcmp({"compare", actual_, expected_}).out;
    ASSERT_THAT(right_, HasSubstr("mismatches"));
  }

  Arguments Command(const ServerProcess& server) const {
    return {ProgramPath("tensorcmp"), "compare", actual_, expected_, "--server", server.tcp()};
  }

  static bool SaysThatItWaits(const Process& client, const std::string& cause) {
    return Eventually([&] { return client.err().find(cause) != std::string::npos; }) &&
           client.err().starts_with("tensorcmp: still trying after ");
  }

  TempFolder folder_;
  const std::string actual_ = folder_.Path("actual"), expected_ = folder_.Path("expected");
  std::string right_;
};

TEST_F(Crowd, AllAreServedInBoundedMemoryThoughTheServerIsSlowToAnswer) {
  const int count = ShortOrLong(24, 1000);
  ServerProcess server("cpu");
  // Each waits for a signal, so that they all start together.
  Arguments command = Command(server);
  command.insert(command.begin(), {"/bin/sh", "-c", R"(kill -STOP $$; exec "$@")", "sh"});
  std::deque<Process> clients;
  for (int i = 0; i < count; ++i) {
    waitpid(clients.emplace_back(command).id(), nullptr, WUNTRACED);
  }
  kill(server.process().id(), SIGSTOP);
  for (const Process& client : clients) kill(client.id(), SIGCONT);
  EXPECT_TRUE(SaysThatItWaits(clients.front(), "no answer in 4 seconds"));
  kill(server.process().id(), SIGCONT);
  for (Process& client : clients) {
    const Finished finished = client.Wait();
    ASSERT_EQ(finished.out, right_) << finished.err;
  }
  if (kMemoryIsOurs) {
    EXPECT_LE(server.PeakMemoryBytes(), 512 << 20);
  }
  std::cout << count << " commands at once: the server's peak memory was "
            << (server.PeakMemoryBytes() >> 20) << " MiB\n";
}

// The long form outlasts the minute for which a client waits for a server that is away.
TEST_F(Crowd, ABusyServerIsWaitedForWithoutLimit) {
  ServerProcess server("cpu", {}, {"--slots=1", "--idle-timeout=10m"});
  grpc::ClientContext holder;
  const auto stub = v1::ComparisonService::NewStub(
      grpc::CreateChannel(server.tcp(), grpc::InsecureChannelCredentials()));
  const auto stream = stub->CompareStream(&holder);
  stream->WaitForInitialMetadata();
  Process client(Command(server));
  EXPECT_TRUE(SaysThatItWaits(client, "all 1 slots are in use"));
  std::this_thread::sleep_for(std::chrono::seconds(ShortOrLong(0, 65)));
  holder.TryCancel();
  EXPECT_EQ(client.Wait().out, right_);
}

}  // namespace
}  // namespace tensorcmp
