// The real server, called by grpcurl, the real CLI and the library.
#include "client/lib/client.h"
#include "tests/support/data.h"
#include "tests/support/process.h"

namespace tensorcmp {
namespace {

using testing::HasSubstr;

constexpr const char* kCompare = "tensorcmp.v1.ComparisonService/Compare";
constexpr const char* kCompareStream = "tensorcmp.v1.ComparisonService/CompareStream";
constexpr const char* kRequest =
    R"({"pairs": [{"name": "y", "actual": {"values": [1, 2, 3.5]},
                   "expected": {"values": [1, 2, 3]}}]})";

class Service : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (GetParam() == "cuda") RequireGpu();
    if (!IsSkipped() && !HasFailure()) server_ = std::make_unique<ServerProcess>(GetParam());
  }

  std::unique_ptr<ServerProcess> server_;
  TempFolder folder_;
};

TEST_P(Service, GivesGrpcurlTheReportThatTheCliPrints) {
  const Finished call = Grpcurl({"-d", kRequest, server_->tcp(), kCompare});
  ASSERT_EQ(call.status, 0) << call.err;
  const auto report = FromJson<Report>(call.out);
  EXPECT_EQ(report.verdict(), v1::VERDICT_FAIL);
  EXPECT_EQ(report.summaries(0).backend(), GetParam());
  EXPECT_EQ(report.summaries(0).max_abs().flat_index(), 2);
  EXPECT_THAT(call.out, HasSubstr(R"("actualNanCount": "0")"));

  const Finished cli = Tensorcmp(
      {"compare", "--format=json", "--server", server_->socket(),
       folder_.Write("x.npy", Npy("<f8", "(3,)", MakeData(DType::kF64, {1, 2, 3.5}).bytes)),
       folder_.Write("y.npy", Npy("<f8", "(3,)", MakeData(DType::kF64, {1, 2, 3}).bytes))});
  EXPECT_EQ(cli.status, 1);
  EXPECT_EQ(WithoutRoutes(FromJson<Report>(cli.out)), WithoutRoutes(report));
  EXPECT_EQ(report.summaries(0).actual_route(), v1::ROUTE_INLINE);
  EXPECT_EQ(FromJson<Report>(cli.out).summaries(0).actual_route(), v1::ROUTE_STREAM);
}

TEST_P(Service, StreamsWithGrpcurl) {
  const std::string messages = R"(
      {"header": {"actual": {"dtype": "DATA_TYPE_U8", "shape": {"dims": [3]}, "streamed": {}},
                  "expected": {"values": [1, 2, 3]}}}
      {"chunk": {"actual": "AQI="}} {"chunk": {"firstElement": 2, "actual": "Aw=="}})";
  const Arguments call = {"-d", "@", server_->tcp(), kCompareStream};
  const Finished whole = Grpcurl(call, messages + R"({"finish": {"pairCount": 1}})");
  EXPECT_EQ(whole.status, 0) << whole.err;
  EXPECT_THAT(whole.out, HasSubstr("\"outcome\": {\n    \"verdict\": \"VERDICT_PASS\""));
  const Finished unfinished = Grpcurl(call, messages);
  EXPECT_THAT(unfinished.err, HasSubstr("Aborted"));
  EXPECT_THAT(unfinished.out, testing::Not(HasSubstr("outcome")));
}

TEST_P(Service, AStreamedPairGivesTheBitsOfALocalOne) {
  std::vector<double> values(300'001);
  for (size_t i = 0; i < values.size(); ++i) values[i] = std::sin(i);
  const Arguments compare = {
      "compare", "--format=json", "--rtol=3e-4",
      folder_.Write("x.npy", Npy("<f2", "(300001,)", MakeData(DType::kF16, values).bytes)),
      folder_.Write("r.npy", Npy("<f8", "(300001,)", MakeData(DType::kF64, values).bytes))};
  const auto with = [&](const std::string& flag) {
    Arguments arguments = compare;
    arguments.push_back(flag);
    return Tensorcmp(arguments);
  };
  const Finished remote = with("--server=" + server_->tcp());
  EXPECT_EQ(remote.status, 1) << remote.err;
  EXPECT_EQ(WithoutRoutes(FromJson<Report>(remote.out)),
            WithoutRoutes(FromJson<Report>(with("--backend=" + GetParam()).out)));
}

TEST_P(Service, DescribesItselfReportsHealthAndStopsCleanly) {
  EXPECT_THAT(Grpcurl({server_->tcp(), "describe", "tensorcmp.v1.ComparisonService"}).out,
              HasSubstr("rpc CompareStream"));
  EXPECT_THAT(Grpcurl({server_->tcp(), "grpc.health.v1.Health/Check"}).out,
              HasSubstr(R"("SERVING")"));
  EXPECT_THAT(Grpcurl({"-d", "{}", server_->tcp(), kCompare}).err, HasSubstr("InvalidArgument"));
  EXPECT_EQ(Tensorcmp({"health", "--server", server_->socket()}).status, 0);
  const Finished stopped = server_->Stop();
  EXPECT_EQ(stopped.status, 0);
  EXPECT_THAT(stopped.err, HasSubstr("backend " + GetParam()));
}

INSTANTIATE_TEST_SUITE_P(, Service, testing::Values("cpu", "cuda"), ParamName);

TEST(StartUp, WithNoGpuAutoSaysWhyAndNamingItRefuses) {
  const Arguments no_gpu = {"CUDA_VISIBLE_DEVICES=-1"};
  EXPECT_THAT(ServerProcess("auto", no_gpu).process().err(),
              testing::ContainsRegex("backend cpu .*no usable GPU: ."));
  const Finished refused =
      Process({ProgramPath("tensorcmp-server"), "--backend=cuda", "--listen=127.0.0.1:0"}, "",
              no_gpu)
          .Wait();
  EXPECT_EQ(refused.status, 2);
  EXPECT_THAT(refused.err, HasSubstr("no usable GPU"));
}

TEST(StartUp, RefusesAnAddressThatIsTakenOrMalformed) {
  const ServerProcess first("cpu");
  for (const std::string& address : {first.tcp(), first.socket(), std::string("50051")}) {
    const Finished second =
        Process({ProgramPath("tensorcmp-server"), "--backend=cpu", "--listen", address}).Wait();
    EXPECT_EQ(second.status, 2);
    EXPECT_THAT(second.err, HasSubstr("cannot listen"));
  }
  EXPECT_EQ(CheckHealth(first.socket()), absl::OkStatus());
}

// Zeros, and perhaps a 7 at one index.
class SparseSource final : public Source {
 public:
  explicit SparseSource(int64_t seven_at) : seven_at_(seven_at) {}

  absl::StatusOr<Bytes> Read(int64_t first, int64_t count) const override {
    const auto bytes = std::make_shared<std::string>(count, '\0');
    if (seven_at_ >= first && seven_at_ < first + count) (*bytes)[seven_at_ - first] = 7;
    return Bytes{reinterpret_cast<const std::byte*>(bytes->data()), bytes};
  }

 private:
  int64_t seven_at_;
};

TEST(Huge, ADifferencePastTwoToThe32IsFoundInBoundedMemory) {
  constexpr int64_t kIndex = (int64_t{1} << 32) + 12'345;
  const Dims shape = {65'537, 65'536};
  const std::vector<TensorPair> pairs = {
      {"huge", Tensor{"", DType::kU8, shape, std::make_shared<SparseSource>(kIndex)},
       Tensor{"", DType::kU8, shape, std::make_shared<SparseSource>(-1)}}};
  const ServerProcess server("cpu");
  const v1::Summary summary = MakeRemoteClient(server.tcp())->Compare(pairs).value().summaries(0);
  EXPECT_EQ(summary.mismatch_count(), 1);
  EXPECT_EQ(summary.max_abs().flat_index(), kIndex);
  EXPECT_THAT(summary.mismatches(0).index(), testing::ElementsAre(65'536, 12'345));
  std::cout << "the server's peak memory: " << (server.PeakMemoryBytes() >> 20) << " MiB\n";
  EXPECT_GT(server.PeakMemoryBytes(), 0);
  if (kMemoryIsOurs) {
    EXPECT_LT(server.PeakMemoryBytes(), 256 << 20);
  }
}

}  // namespace
}  // namespace tensorcmp
