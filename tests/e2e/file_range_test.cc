// The real CLI and server, sharing a folder.
#include <filesystem>

#include "tests/support/data.h"
#include "tests/support/process.h"
#include "tests/support/relay.h"

namespace tensorcmp {
namespace {

using testing::HasSubstr;

class SharedFolder : public testing::Test {
 protected:
  static Finished Compare(const std::string& address, const std::string& actual,
                          const std::string& expected, Arguments flags = {"--file-ranges"}) {
    flags.insert(flags.begin(),
                 {"compare", actual, expected, "--format=json", "--server", address});
    return Tensorcmp(flags);
  }

  TempFolder folder_;
  ServerProcess server_{"cpu", {}, {"--allow-dir", folder_.Path("")}};
};

TEST_F(SharedFolder, RangesGiveTheStreamsReportWithoutItsBytes) {
  const std::string header = R"({"a": {"dtype": "U8", "shape": [3], "data_offsets": [0, 3]},
      "e": {"dtype": "F32", "shape": [0], "data_offsets": [3, 3]},
      "b": {"dtype": "I16", "shape": [1000, 500], "data_offsets": [3, 1000003]}})";
  std::string data(1'000'003, 'a');
  const std::string expected = folder_.Write("e.safetensors", Safetensors(header, data));
  data[900'003] = 'b';
  // As people type it: relative, and through a link that is outside the folder.
  const TempFolder outside;
  std::filesystem::create_symlink(folder_.Write("a.safetensors", Safetensors(header, data)),
                                  outside.Path("link"));
  const std::string actual = std::filesystem::path(outside.Path("link"))
                                 .lexically_relative(std::filesystem::current_path());

  const Relay relay(server_.socket());
  const Finished ranges = Compare(relay.address(), actual, expected);
  ASSERT_EQ(ranges.status, 1) << ranges.err;
  EXPECT_LT(relay.bytes_sent(), 3000);
  const auto report = FromJson<Report>(ranges.out);
  EXPECT_EQ(report.summaries(2).actual_route(), v1::ROUTE_FILE_RANGE);
  EXPECT_THAT(report.summaries(2).max_abs().index(), testing::ElementsAre(900, 0));
  EXPECT_EQ(WithoutRoutes(report),
            WithoutRoutes(FromJson<Report>(Compare(server_.tcp(), actual, expected, {}).out)));
}

TEST_F(SharedFolder, AFileThatNeedsReorderingIsStreamedWithANote) {
  const Finished run = Compare(server_.tcp(), folder_.Write("big.npy", Npy(">u2", "(1,)", "ab")),
                               folder_.Write("little.npy", Npy("<u2", "(1,)", "ba")));
  ASSERT_EQ(run.status, 0) << run.err;
  const v1::Summary summary = FromJson<Report>(run.out).summaries(0);
  EXPECT_EQ(summary.actual_route(), v1::ROUTE_STREAM);
  EXPECT_EQ(summary.expected_route(), v1::ROUTE_FILE_RANGE);
  EXPECT_THAT(summary.fallbacks(), testing::ElementsAre(HasSubstr("actual: no file range")));
}

TEST_F(SharedFolder, AFolderThatIsNotAllowedIsAnErrorThatNamesTheFlag) {
  const TempFolder outside;
  const std::string file = outside.Write("x.npy", Npy("<u2", "(1,)", "ab"));
  const Finished run =
      Compare(server_.tcp(), file, outside.Write("r.npy", Npy("<u2", "(1,)", "ab")));
  EXPECT_EQ(run.status, 2);
  EXPECT_THAT(run.err, HasSubstr("--allow-dir"));
  EXPECT_THAT(Tensorcmp({"compare", file, file, "--file-ranges"}).err, HasSubstr("--server"));
}

TEST_F(SharedFolder, TheServerRefusesToStartWithAFolderThatIsNone) {
  for (const std::string& path :
       {folder_.Path("absent"), folder_.Write("file", ""), std::string()}) {
    const Finished run =
        Process({ProgramPath("tensorcmp-server"), "--listen=127.0.0.1:0", "--allow-dir", path})
            .Wait();
    EXPECT_EQ(run.status, 2);
    EXPECT_THAT(run.err, HasSubstr("--allow-dir"));
  }
}

}  // namespace
}  // namespace tensorcmp
