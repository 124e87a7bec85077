// A process cannot open its own handles, so a server inside the test refuses every one.
#include "client/lib/client.h"
#include "server/server.h"
#include "tests/support/data.h"

namespace tensorcmp {
namespace {

using testing::ElementsAre;
using testing::StartsWith;

class Fallback : public BackendTest {};

TEST_P(Fallback, TriesACopyAndThenAStreamAndKeepsTheReportWhole) {
  const auto server = Server::Start({"127.0.0.1:0"}, backend()).value();
  const std::string bytes = MakeData(DType::kF32, {1, 2, 3, 4, 1, 2, 3, 6}).bytes;
  const auto memory = AllocateOnGpu(0, 32).value();
  ASSERT_OK(CopyWithGpu(0, memory.get(), bytes.data(), 32));
  const Tensor gpu = ViewGpuTensor({DType::kF32, {4}, memory.get()}).value();
  const Tensor host = ViewHostTensor({DType::kF32, {4}, &bytes[16]}).value();
  const std::vector<TensorPair> pairs = {
      {"both", gpu, gpu}, {"host", host, host}, {"mixed", host, gpu}, {"lone", gpu}};
  const auto options = FromJson<v1::Options>(R"({"require": ["total.mae<0.1"]})");
  const Report local = MakeLocalClient(MakeBackend())->Compare(pairs, options).value();
  EXPECT_DOUBLE_EQ(local.total().mae(), 2.0 / 12);

  // With room for one copy, each pair that has one ends its call.
  for (const int64_t room : {1 << 20, 1}) {
    const auto client = MakeRemoteClient(server->addresses()[0], {.copy_bytes_per_call = room});
    const Report report = client->Compare(pairs, options).value();
    EXPECT_EQ(WithoutRoutes(report), WithoutRoutes(local));
    EXPECT_EQ(report.summaries(0).expected_route(), v1::ROUTE_STREAM);
    EXPECT_THAT(report.summaries(2).fallbacks(),
                ElementsAre(StartsWith("expected: no device handle: opening the handle"),
                            StartsWith("expected: no device copy: opening the handle")));
  }

  const Report strict =
      MakeRemoteClient(server->addresses()[0], {.fallback = false})->Compare(pairs).value();
  EXPECT_EQ(strict.summaries(0).error().reason(), v1::ERROR_REASON_DEVICE_HANDLE);
  EXPECT_EQ(strict.summaries(1).verdict(), v1::VERDICT_PASS);
}

INSTANTIATE_TEST_SUITE_P(, Fallback, testing::Values("cuda"), ParamName);

}  // namespace
}  // namespace tensorcmp
