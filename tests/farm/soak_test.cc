// Calls that succeed, are cancelled, or lose their client, for seconds or for ten minutes.
#include <csignal>
#include <filesystem>
#include <future>
#include <random>
#include <thread>

#include "tests/farm/workload.h"

namespace tensorcmp {
namespace {

using namespace std::chrono_literals;
namespace fs = std::filesystem;

struct Usage {
  int64_t mebibytes, threads, descriptors;
};

class Soak : public testing::Test {
 protected:
  Soak() { fs::resize_file(file_, 512 << 20), fs::resize_file(other_file_, 512 << 20); }

  void Step(int kind, std::minstd_rand& random) {
    const std::string address = random() % 2 == 0 ? server_.tcp() : server_.socket();
    if (kind == 0) {
      EXPECT_TRUE(Answer(*MakeRemoteClient(address), work_.pairs()) == right_);
    } else if (kind == 1) {
      const auto pairs =
          work_.Hooked(random() % work_.pairs().size(), [] { throw std::runtime_error("cancel"); });
      EXPECT_THROW(Answer(*MakeRemoteClient(address), pairs), std::runtime_error);
    } else {
      Arguments command = {ProgramPath("tensorcmp"),
                           "compare",
                           file_,
                           other_file_,
                           "--server",
                           address,
                           "--dtype=u8",
                           "--shape=536870912"};
      if (random() % 2 == 0) command.emplace_back("--file-ranges");
      const Process client(command);  // Killed at the end of this scope.
      std::this_thread::sleep_for(Duration(random() % 400));
    }
  }

  // Works for that long, and then measures the server at rest.
  Usage Round(Duration length) {
    const auto end = std::chrono::steady_clock::now() + length;
    std::vector<std::future<void>> workers(3);
    for (int kind = 0; kind < 3; ++kind) {
      workers[kind] = std::async(std::launch::async, [this, kind, end] {
        std::minstd_rand random(std::random_device{}());
        for (; std::chrono::steady_clock::now() < end && !HasFailure(); ++steps_[kind]) {
          Step(kind, random);
        }
      });
    }
    for (std::future<void>& worker : workers) worker.get();
    EXPECT_TRUE(Eventually([this] { return IsIdle(server_); }));
    std::this_thread::sleep_for(1500ms);  // Until it has given its free memory back.
    const fs::directory_iterator open(absl::StrCat("/proc/", server_.process().id(), "/fd"));
    const Usage usage{server_.StatusNumber("VmRSS") >> 10, server_.StatusNumber("Threads"),
                      std::distance(open, {})};
    std::cout << usage.mebibytes << " MiB, " << usage.threads << " threads and "
              << usage.descriptors << " descriptors after " << steps_[0] << " whole runs, "
              << steps_[1] << " cancelled ones and " << steps_[2] << " killed clients\n"
              << std::flush;
    return usage;
  }

  TempFolder folder_;
  std::string file_ = folder_.Write("zeros", "");
  std::string other_file_ = folder_.Write("other-zeros", "");
  ServerProcess server_{"cpu", {}, {"--allow-dir", folder_.Path("")}};
  Workload work_{20, 300'000};
  std::string right_ = Answer(*MakeLocalClient(), work_.pairs());
  std::array<int, 3> steps_{};
};

TEST_F(Soak, MemoryThreadsAndDescriptorsStayFlat) {
  const Duration length = std::chrono::seconds(ShortOrLong(2, 60));
  Usage first = Round(length);
  // The server's buffers are touched as calls come to need them, so it starts below its level.
  // The allocator may keep the free end of an arena, so a single reading can be well over that.
  int64_t highest_early = first.mebibytes;
  while (kMemoryIsOurs && steps_[0] < 60 && !HasFailure()) {
    first = Round(length);
    highest_early = std::max(highest_early, first.mebibytes);
  }
  Usage last{};
  std::vector<int64_t> later;
  for (int round = 1; round < ShortOrLong(4, 10); ++round) {
    last = Round(length);
    later.push_back(last.mebibytes);
  }
  EXPECT_LE(last.descriptors, first.descriptors + 1);
  EXPECT_LE(last.threads, first.threads + 4);  // gRPC's pools grow and shrink a little.
  if (kMemoryIsOurs) {
    EXPECT_LE(std::ranges::min(std::span(later).last(3)), highest_early + 12);
  }
  EXPECT_THAT(server_.process().err(), testing::HasSubstr("CANCELLED"));
  EXPECT_EQ(server_.Stop().status, 0);
}

}  // namespace
}  // namespace tensorcmp
