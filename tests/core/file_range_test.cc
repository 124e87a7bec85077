// File ranges: which paths and ranges are taken, and files that change meanwhile.
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <filesystem>
#include <thread>

#include "core/pass/unary.h"
#include "tests/support/data.h"
#include "tests/support/files.h"

namespace tensorcmp {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

class FileRanges : public testing::Test {
 protected:
  FileRanges() {
    for (const char* name : {"in", "in/sub", "in-too", "second"}) fs::create_directory(Path(name));
    folder_.Write("in/five", "\1\2\3\4\5");
    folder_.Write("in-too/five", "secrt");
    folder_.Write("second/five", "\1\2\3\4\5");
    fs::create_symlink(Path("in"), Path("alias"));
    access_.folders = AllowedFolders::Make({{Path("alias/"), Path("second")}}).value();
  }

  std::string Path(const std::string& name) const { return folder_.Path(name); }

  // `range` and `rest` are JSON fields of the range and of its operand, each after a comma.
  v1::Summary Compare(const std::string& path, const std::string& range = "",
                      const std::string& rest = "", const std::string& values = "1, 2, 3, 4, 5") {
    return CompareJson(absl::StrCat(R"({"pairs": [{"actual": {"dtype": "DATA_TYPE_U8")", rest,
                                    R"(, "fileRange": {"path": ")", path, "\"", range,
                                    R"(}}, "expected": {"values": [)", values, "]}}]}"),
                       access_)
        ->summaries(0);
  }

  static void ExpectRefused(const v1::Summary& summary, const std::string& cause) {
    EXPECT_EQ(summary.error().reason(), v1::ERROR_REASON_FILE_RANGE) << cause;
    EXPECT_THAT(summary.error().message(), HasSubstr(cause));
  }

  static void AddPair(v1::CompareRequest& request, const std::string& path) {
    v1::Pair& pair = *request.add_pairs();
    pair.mutable_actual()->set_dtype(v1::DATA_TYPE_U8);
    pair.mutable_actual()->mutable_file_range()->set_path(path);
    *pair.mutable_expected() = pair.actual();
  }

  TempFolder folder_;
  Access access_;
};

TEST_F(FileRanges, AnyPathThatEndsUpInsideIsRead) {
  fs::create_symlink("../five", Path("in/sub/relative"));
  fs::create_symlink(Path("second/five"), Path("in/absolute"));
  for (const char* name : {"in/five", "alias/five", "in//sub/.././five", "in/sub/relative",
                           "in/absolute", "second/five"}) {
    const v1::Summary summary = Compare(Path(name));
    EXPECT_EQ(summary.verdict(), v1::VERDICT_PASS) << name << summary.error().message();
    EXPECT_EQ(summary.actual_route(), v1::ROUTE_FILE_RANGE);
  }
  EXPECT_EQ(Compare(Path("in/five"), R"(, "offsetBytes": 3)", "", "4, 5").finite_count(), 2);
  const v1::Summary middle =
      Compare(Path("in/five"), R"(, "offsetBytes": 1, "sizeBytes": 2)", "", "2, 4");
  EXPECT_EQ(middle.max_abs().actual(), 3);
}

TEST_F(FileRanges, NothingLeadsOutsideOrShowsWhatIsThere) {
  fs::create_symlink(Path("in-too/five"), Path("in/to-file"));
  fs::create_symlink("../in-too", Path("in/to-folder"));
  fs::create_symlink("loop", Path("in/loop"));
  for (const char* name :
       {"in-too/five", "in-too/absent", "in/../in-too/five", "in/to-file", "in/to-folder/five",
        "in/to-folder/absent", "in/loop", "in/..", "in/absent/../../in-too/five"}) {
    ExpectRefused(Compare(Path(name)), "does not lead to a place that the server may read");
  }
  // Here ".." hides the link from path resolution, and the walk must still not follow it.
  for (const char* name : {"in/absent/../to-file", "in/absent/../to-folder/five"}) {
    EXPECT_EQ(Compare(Path(name)).error().reason(), v1::ERROR_REASON_FILE_RANGE) << name;
  }
  ExpectRefused(Compare("in/five"), "must start with /");
  ExpectRefused(Compare(Path("in/five") + R"(\u0000.x)"), "no NUL");
  access_ = {};
  ExpectRefused(Compare(Path("in/five")), "--allow-dir");
}

TEST_F(FileRanges, OnlyRegularFilesAreOpened) {
  ASSERT_EQ(mkfifo(Path("in/pipe").c_str(), 0600), 0);
  fs::create_symlink(Path("in-too/absent"), Path("in/dangling"));
  ExpectRefused(Compare(Path("in/pipe")), "pipe or device");
  ExpectRefused(Compare(Path("in/sub")), "folder");
  ExpectRefused(Compare(Path("in/dangling")), "link");
  ExpectRefused(Compare(Path("in/absent")), "no such file");
}

TEST_F(FileRanges, ALinkThatIsSwappedInMeanwhileLeadsNowhere) {
  folder_.Write("in/sub/five", "\1\2\3\4\5");
  fs::create_symlink(Path("in-too"), Path("in/other"));
  const std::jthread swapper([this](const std::stop_token& stop) {
    for (int i = 0; i < 10'000'000 && !stop.stop_requested(); ++i) {
      renameat2(AT_FDCWD, Path("in/sub").c_str(), AT_FDCWD, Path("in/other").c_str(),
                RENAME_EXCHANGE);
    }
  });
  int opened = 0;
  for (int i = 0; i < 20'000; ++i) {
    const auto file = access_.folders.Open(Path("in/sub/five"));
    if (!file.ok()) continue;
    ++opened;
    ASSERT_EQ(AsText((*file)->Copy(0, 5).value(), 5), "\1\2\3\4\5");
  }
  EXPECT_GT(opened, 0);
}

TEST_F(FileRanges, TheRangeMustLieInTheFileAndFitTheShape) {
  const std::string five = Path("in/five");
  for (const char* range :
       {R"(, "offsetBytes": 6)", R"(, "offsetBytes": -1)", R"(, "sizeBytes": -1)",
        R"(, "offsetBytes": 1, "sizeBytes": 5)", R"(, "offsetBytes": "-9223372036854775808")",
        R"(, "offsetBytes": 2, "sizeBytes": "9223372036854775807")"}) {
    ExpectRefused(Compare(five, range), "not inside the file, which has 5 bytes");
  }
  ExpectRefused(Compare(five, "", R"(, "shape": {"dims": [4]})", "1, 2, 3, 4"), "there are 5");
  ExpectRefused(Compare(five, R"(, "modifiedNanos": 1)"), "another modification time");
}

TEST_F(FileRanges, AFileThatShrinksIsThatPairsErrorAlone) {
  const std::string path = folder_.Write("in/long", "");
  fs::resize_file(path, 64 << 20);
  v1::CompareRequest request;
  AddPair(request, path);
  AddPair(request, Path("in/five"));
  const auto before_each_batch = [&](const Batch&) {
    fs::resize_file(path, 100);
    return absl::OkStatus();
  };
  const Report report =
      CompareUnary(*MakeCpuBackend(), request, before_each_batch, access_).value();
  EXPECT_EQ(report.summaries(0).error().reason(), v1::ERROR_REASON_READ);
  EXPECT_THAT(report.summaries(0).error().message(), HasSubstr("truncated"));
  EXPECT_EQ(report.summaries(1).verdict(), v1::VERDICT_PASS);
}

TEST_F(FileRanges, ManyPairsNeedFewDescriptors) {
  v1::CompareRequest request;
  for (int i = 0; i < 2000; ++i) AddPair(request, Path("in/five"));
  rlimit before{};
  getrlimit(RLIMIT_NOFILE, &before);
  const rlimit low{200, before.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_NOFILE, &low), 0);
  const auto report = CompareUnary(*MakeCpuBackend(), request, {}, access_);
  setrlimit(RLIMIT_NOFILE, &before);
  EXPECT_EQ(report.value().verdict(), v1::VERDICT_PASS);
}

}  // namespace
}  // namespace tensorcmp
