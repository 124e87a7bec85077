// When the remote client tries again, and when it gives up.
#include <sys/socket.h>
#include <sys/un.h>

#include "client/remote/routed_pair.h"
#include "core/sources/factories.h"
#include "tests/server/served.h"
#include "tests/support/files.h"
#include "tests/support/hooked_source.h"

namespace tensorcmp {
namespace {

using namespace std::chrono_literals;
using absl::StatusCode;
using testing::HasSubstr;

using Patience = Served;

TEST_F(Patience, TheTimeoutEndsAWaitForASlotAndSaysWhatWasInTheWay) {
  Restart({.slots = 1});
  const auto stream = Open();
  stream->WaitForInitialMetadata();
  const absl::Status late =
      MakeRemoteClient(address_, {.timeout = 2s})->Compare(ZeroPair()).status();
  EXPECT_THAT(late, IsError(StatusCode::kDeadlineExceeded, "its timeout of 2s"));
  EXPECT_THAT(late.message(), HasSubstr("slots are in use"));
  EXPECT_THAT(MakeRemoteClient(address_, {.patience = 200ms})->Compare(ZeroPair()).status(),
              IsError(StatusCode::kUnavailable, "slots are in use"));
  context_.TryCancel();
}

TEST_F(Patience, TheTimeoutEndsACallThatTheServerNeverAnswers) {
  HoldFirstRun();
  EXPECT_THAT(MakeRemoteClient(address_, {.timeout = 300ms})->Compare(ZeroPair()).status(),
              IsError(StatusCode::kDeadlineExceeded, "timeout"));
  release_.set_value();
}

TEST_F(Patience, APairThatKeepsFailingItsServersIsGivenUpByName) {
  backend_.before_run = [](int) { return absl::InternalError("an illegal address"); };
  const absl::Status status = MakeRemoteClient(address_)->Compare(ZeroPair()).status();
  EXPECT_THAT(status, IsError(StatusCode::kUnavailable, "tensor 'y' lost its server 4 times"));
  EXPECT_THAT(status.message(), HasSubstr("an illegal address"));
  EXPECT_EQ(backend_.runs, 4);
}

TEST_F(Patience, AHungEngineCountsAsSilence) {
  HoldFirstRun();
  const auto client = MakeRemoteClient(address_, {.silence = 1s});
  EXPECT_EQ(client->Compare(ZeroPair()).value().verdict(), v1::VERDICT_PASS);
  EXPECT_EQ(backend_.runs, 2);
  release_.set_value();
}

TEST_F(Patience, ASlowSourceIsNotASilentServer) {
  std::vector<TensorPair> pairs = ZeroPair();
  std::atomic<int> reads = 0;
  BeforeEachRead(*pairs[0].actual, [&] {
    ++reads;
    std::this_thread::sleep_for(2500ms);
  });
  ASSERT_OK(MakeRemoteClient(address_, {.silence = 1s})->Compare(pairs).status());
  EXPECT_EQ(reads, 1);
}

TEST_F(Patience, WhatASourceThrowsReachesTheCaller) {
  std::vector<TensorPair> pairs = ZeroPair();
  BeforeEachRead(*pairs[0].actual, [] { throw std::out_of_range("no"); });
  EXPECT_THROW(MakeRemoteClient(address_)->Compare(pairs).IgnoreError(), std::out_of_range);
  EXPECT_TRUE(Eventually([this] { return FreeSlots() == 2; }));
}

TEST_F(Patience, OnlyAPatientClientWaitsForAServerThatWasNeverThere) {
  server_ = nullptr;
  EXPECT_THAT(MakeRemoteClient(address_)->Compare(ZeroPair()).status(),
              IsError(StatusCode::kUnavailable, "refused"));
  auto patient = std::async(
      [this] { return MakeRemoteClient(address_, {.patience = 60s})->Compare(ZeroPair()); });
  EXPECT_EQ(patient.wait_for(200ms), std::future_status::timeout);
  server_ = Server::Start({address_}, backend_).value();
  EXPECT_EQ(patient.get().value().verdict(), v1::VERDICT_PASS);
}

TEST_F(Patience, AUnixSocketWhoseQueueIsFullIsWaitedFor) {
  const TempFolder folder;
  sockaddr_un address{.sun_family = AF_UNIX};
  folder.Path("s").copy(address.sun_path, sizeof(address.sun_path) - 1);
  auto* const generic = reinterpret_cast<sockaddr*>(&address);
  FileDescriptor listener(socket(AF_UNIX, SOCK_STREAM, 0));
  const FileDescriptor queued(socket(AF_UNIX, SOCK_STREAM, 0));
  ASSERT_EQ(bind(listener.get(), generic, sizeof(address)), 0);
  ASSERT_EQ(listen(listener.get(), 0), 0);
  ASSERT_EQ(connect(queued.get(), generic, sizeof(address)), 0);
  std::string notice;
  const auto start_server = [&](std::string_view line) {
    notice = line;
    listener = FileDescriptor(-1);
    server_ = Server::Start({"unix:" + folder.Path("s")}, backend_).value();
  };
  ASSERT_OK(MakeRemoteClient("unix:" + folder.Path("s"), {.on_wait = start_server})
                ->Compare(ZeroPair())
                .status());
  EXPECT_THAT(notice, HasSubstr("too many clients are connecting"));
}

TEST_F(Patience, CallsGoRoundTheLiveServersOfAListAsPeopleTypeIt) {
  WatchedBackend other;
  const TempFolder folder;
  const std::string first = "unix:" + folder.Path("a"), second = "unix:" + folder.Path("b");
  server_ = Server::Start({"127.0.0.1:0", first}, backend_).value();
  const auto beside = Server::Start({"127.0.0.1:0", second}, other).value();
  const std::string port = beside->addresses()[0].substr(9);
  for (const std::string& list :
       {absl::StrCat(" 127.0.0.1:1, ", server_->addresses()[0], " ,localhost", port, ",\n"),
        absl::StrCat(first, ",unix:", folder.Path("none"), ",", second)}) {
    backend_.runs = other.runs = 0;
    const auto client = MakeRemoteClient(list);
    EXPECT_TRUE(Eventually([&] {
      EXPECT_EQ(client->Compare(ZeroPair()).status(), absl::OkStatus());
      return HasFailure() || (backend_.runs > 2 && other.runs > 2);
    })) << list;
  }
  EXPECT_THAT(CheckHealth(first + "," + address_), IsInvalid("mixes Unix sockets"));
}

TEST(Replay, APathIsNotShownToASecondMachine) {
  const TempFolder folder;
  const auto file = File::Open(folder.Write("y", "abcd")).value();
  const Tensor tensor{"", DType::kU8, {4}, MakeFileSource(file, 0, DType::kU8)};
  const TensorPair pair{"y", tensor, tensor};
  const Admission one{.machine = "one"}, two{.machine = "two"};
  RoutedPair routed({&pair, 0}, {.file_ranges = true});
  EXPECT_TRUE(routed.Prepare(one).header.actual().has_file_range());
  EXPECT_TRUE(routed.Prepare(one).header.actual().has_file_range());
  EXPECT_TRUE(routed.Prepare(two).header.actual().has_streamed());
  v1::Summary summary;
  routed.Annotate(summary);
  EXPECT_THAT(summary.fallbacks(0), HasSubstr("another machine"));

  RoutedPair strict({&pair, 0}, {.file_ranges = true, .fallback = false});
  EXPECT_FALSE(strict.Prepare(one).refusal);
  EXPECT_TRUE(strict.Prepare(two).refusal);
}

}  // namespace
}  // namespace tensorcmp
