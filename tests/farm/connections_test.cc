// What thousands of connections cost the server.
#include <grpcpp/create_channel.h>
#include <sys/resource.h>

#include <filesystem>

#include "base/process.h"
#include "tensorcmp/v1/service.grpc.pb.h"
#include "tests/farm/workload.h"

namespace tensorcmp {
namespace {

// Each has made one call of 2 MiB, as other clients than ours would.
std::vector<std::shared_ptr<grpc::Channel>> UsedChannels(const std::string& address, int count) {
  v1::CompareRequest request;
  v1::Pair& pair = *request.add_pairs();
  *pair.mutable_actual() = Data{DType::kF32, std::string(1 << 20, 'a')}.Inline();
  *pair.mutable_expected() = pair.actual();
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  std::vector<std::shared_ptr<grpc::Channel>> channels;
  for (int i = 0; i < count; ++i) {
    channels.push_back(
        grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments));
    grpc::ClientContext context;
    Report report;
    const grpc::Status status =
        v1::ComparisonService::NewStub(channels.back())->Compare(&context, request, &report);
    EXPECT_EQ(report.verdict(), v1::VERDICT_PASS) << status.error_message();
  }
  return channels;
}

int64_t OpenFiles(ServerProcess& server) {
  const std::string folder = absl::StrCat("/proc/", server.process().id(), "/fd");
  return std::distance(std::filesystem::directory_iterator(folder), {});
}

int64_t MemoryBytes(const ServerProcess& server) { return server.StatusNumber("VmRSS") << 10; }

TEST(Connections, IdleOnesHoldLittleMemoryAndAreNotLimitedByTheUsualLimitOnFiles) {
  const int count = ShortOrLong(300, 5000);
  rlimit few{};
  getrlimit(RLIMIT_NOFILE, &few);
  few.rlim_cur = 256;
  setrlimit(RLIMIT_NOFILE, &few);
  ServerProcess server("cpu");
  AllowManyOpenFiles();
  const auto channels = UsedChannels(server.tcp(), count);
  if (kMemoryIsOurs) {
    const int64_t most = ShortOrLong(80 << 20, 256 << 20);
    EXPECT_TRUE(Eventually([&] { return MemoryBytes(server) <= most; }));
  }
  EXPECT_GE(OpenFiles(server), count);
  std::cout << count << " idle connections: the server holds " << (MemoryBytes(server) >> 20)
            << " MiB, after a peak of " << (server.PeakMemoryBytes() >> 20) << " MiB\n";
}

TEST(Connections, OurClientsLeaveNoBuffersAndInTheEndNoConnections) {
  AllowManyOpenFiles();
  const int count = ShortOrLong(200, 5000);
  const Workload work(1, 1 << 20);
  const std::string right = Answer(*MakeLocalClient(), work.pairs());
  ServerProcess server("cpu");
  std::vector<std::unique_ptr<Client>> clients(count);
  for (std::unique_ptr<Client>& client : clients) {
    client = MakeRemoteClient(server.tcp());
    ASSERT_EQ(Answer(*client, work.pairs()), right);
  }
  if (kMemoryIsOurs) {
    EXPECT_LE(server.PeakMemoryBytes(), ShortOrLong(192 << 20, 384 << 20));
  }
  EXPECT_TRUE(Eventually([&] { return OpenFiles(server) < 50; }));
  EXPECT_EQ(Answer(*clients[0], work.pairs()), right);
  std::cout << count << " of our clients in turn: the server's peak memory was "
            << (server.PeakMemoryBytes() >> 20) << " MiB\n";
}

}  // namespace
}  // namespace tensorcmp
