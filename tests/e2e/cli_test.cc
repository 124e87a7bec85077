// The real tensorcmp program, with no server.
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/support/data.h"
#include "tests/support/process.h"

namespace tensorcmp {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

class Cli : public testing::Test {
 protected:
  std::string Save(const std::string& name, const std::vector<double>& values) {
    return folder_.Write(name, Npy("<f4", "(2, 2)", MakeData(DType::kF32, values).bytes));
  }

  Finished Compare(const std::string& actual, Arguments flags = {}) {
    flags.insert(flags.begin(), {"compare", actual, good_});
    return Tensorcmp(flags);
  }

  static void ExpectRefused(const Finished& run, const std::string& cause) {
    EXPECT_EQ(run.status, 2) << cause;
    EXPECT_THAT(run.err, testing::AllOf(StartsWith("tensorcmp: "), HasSubstr(cause)));
    EXPECT_EQ(std::ranges::count(run.err, '\n'), 1) << run.err;
  }

  TempFolder folder_;
  std::string good_ = Save("good.npy", {1, 2, 3, 4});
  std::string same_ = Save("same.npy", {1, 2, 3, 4});
  std::string bad_ = Save("bad.npy", {1, 2, 3.5, 4});
};

TEST_F(Cli, ExitsWithTheVerdictAndPrintsPlainText) {
  const Finished pass = Compare(same_), fail = Compare(bad_);
  EXPECT_EQ(pass.status, 0);
  EXPECT_THAT(pass.out, StartsWith("PASS  good  f32 [2, 2]"));
  EXPECT_EQ(fail.status, 1);
  EXPECT_THAT(fail.out, HasSubstr("at [1, 0]: actual 3.5, expected 3"));
  EXPECT_EQ(pass.err + fail.err, "");
}

TEST_F(Cli, FlagsReachTheOptions) {
  const Finished run = Compare(
      bad_, {"--rule", "either", "--atol=0.5", "--rtol", "0", "--equal-nan", "--check-dtype",
             "--require", "mae<1", "--require", "rms<1", "--list-mismatches", "all",
             "--max-mismatch-fraction", ".25", "--threads", "1", "--format", "json"});
  EXPECT_EQ(run.status, 0);
  EXPECT_EQ(
      FromJson<Report>(run.out).summaries(0).options().DebugString(),
      FromJson<v1::Options>(
          R"({"rule": "RULE_EITHER", "atol": 0.5, "rtol": 0, "equalNan": true, "checkDtype": true,
                "require": ["mae<1", "rms<1"], "listAllMismatches": true,
                "maxMismatchFraction": 0.25})")
          .DebugString());
}

TEST_F(Cli, ReadsRawBytesInAnySpellingOfTheShape) {
  const std::string raw = folder_.Write("x.bin", MakeData(DType::kBf16, {1, 2, 3, 4}).bytes);
  for (const char* shape : {"2,2", "2x2", "(2, 2)", "[2, 2]"}) {
    EXPECT_EQ(Compare(raw, {"--dtype", "bf16", "--shape", shape}).status, 0) << shape;
  }
}

TEST_F(Cli, BadFlagsGiveOneLine) {
  for (const auto& [flags, cause] : std::vector<std::pair<Arguments, std::string>>{
           {{"--nope"}, "--nope"},
           {{"--atol", "1,5"}, "'1,5' is not a number"},
           {{"--atol", ""}, "--atol"},
           {{"--atol", "1", "--atol", "2"}, "--atol"},
           {{"--atol", "-1"}, "atol is -1"},
           {{"--rule", "closeish"}, "unknown rule"},
           {{"--threads", "-1"}, "whole number"},
           {{"--format", "xml"}, "xml"},
           {{"--shape", "2,,2"}, "not a shape"},
           {{"--dtype", "bf16"}, "do not describe themselves"},
           {{"--actual-shape", "4"}, "--actual-shape"},
           {{"--bound", good_}, "only for --rule dot-product"},
           {{"--rule", "dot-product", "--ks", "2"}, "needs --bound"},
           {{"--server", "127.0.0.1:1", "--backend", "cpu"}, "excludes"}}) {
    ExpectRefused(Compare(same_, flags), cause);
  }
  ExpectRefused(Tensorcmp({}), "name a command");
  ExpectRefused(Tensorcmp({"compare", good_}), "EXPECTED");
}

TEST_F(Cli, BadFilesGiveOneLine) {
  ExpectRefused(Compare(folder_.Path("no\nsuch.npy")), "no\\x0asuch.npy: No such file");
  ExpectRefused(Compare(TempFolder().Path("")), "holds no tensors");
  ExpectRefused(Compare(folder_.Write("short.npy", Npy("<f4", "(2, 2)", "abc"))), "truncated");
  ExpectRefused(Compare(folder_.Write("page.npy", "<html>")), "another format");
  ASSERT_EQ(mkfifo(folder_.Path("pipe").c_str(), 0600), 0);
  ExpectRefused(Compare(folder_.Path("pipe")), "pipe or device");
}

TEST_F(Cli, APairsErrorIsInTheReportAndOnStandardError) {
  const std::string bound = folder_.Write("b.npy", Npy("<f4", "(0,)", ""));
  const Finished run =
      Compare(same_, {"--rule=dot-product", "--ks=2", "--bound", bound, "--format=json"});
  ExpectRefused(run, "tensor 'good': the bound has the shape [0]");
  EXPECT_EQ(FromJson<Report>(run.out).verdict(), v1::VERDICT_ERROR);
}

TEST_F(Cli, AServerThatIsAbsentOrSilentGivesOneLine) {
  ExpectRefused(Compare(same_, {"--server", "unix:" + folder_.Path("none")}), "is not available");
  ExpectRefused(Tensorcmp({"health", "--server", "unix:" + folder_.Path("none")}),
                "is not available");
  for (const char* malformed : {"localhost", "127.0.0.1:99999", "unix:", "http://127.0.0.1:1"}) {
    ExpectRefused(Compare(same_, {"--server", malformed}), "write HOST:PORT");
  }

  const int listener = socket(AF_INET, SOCK_STREAM, 0);
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof(address);
  ASSERT_EQ(bind(listener, reinterpret_cast<sockaddr*>(&address), size), 0);
  ASSERT_EQ(getsockname(listener, reinterpret_cast<sockaddr*>(&address), &size), 0);
  const std::string server = absl::StrCat("127.0.0.1:", ntohs(address.sin_port));
  ExpectRefused(Compare(same_, {"--server", server}), "refused");
  ASSERT_EQ(listen(listener, 4), 0);
  ExpectRefused(Compare(same_, {"--server", server, "--patience=1s"}), "no answer in 4 seconds");
  close(listener);
}

TEST_F(Cli, NamingAMissingGpuIsAnError) {
  Process run({ProgramPath("tensorcmp"), "compare", same_, good_, "--backend", "cuda"}, "",
              {"CUDA_VISIBLE_DEVICES=-1"});
  ExpectRefused(run.Wait(), "no usable GPU");
}

TEST_F(Cli, HasHelpAndAVersion) {
  EXPECT_THAT(Tensorcmp({"compare", "--help"}).out,
              HasSubstr("Examples:\n  tensorcmp compare out.npy ref.npy\n"));
  EXPECT_EQ(Tensorcmp({"--version"}).out, "tensorcmp " TENSORCMP_VERSION "\n");
}

}  // namespace
}  // namespace tensorcmp
