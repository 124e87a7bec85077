// What is particular to the CUDA backend: device memory, allocations, launches and loads.
#include <fstream>
#include <nlohmann/json.hpp>

#include "kernels/cuda/resources.h"
#include "kernels/cuda/tuning.h"
#include "tests/kernels/noise.h"
#include "tests/support/backends.h"

namespace {
int allocations = 0;
}

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the linker's names.
extern "C" {
cudaError_t __real_cudaMalloc(void** memory, size_t bytes);
cudaError_t __real_cudaMallocHost(void** memory, size_t bytes);
cudaError_t __wrap_cudaMalloc(void** memory, size_t bytes) {
  ++allocations;
  return __real_cudaMalloc(memory, bytes);
}
cudaError_t __wrap_cudaMallocHost(void** memory, size_t bytes) {
  ++allocations;
  return __real_cudaMallocHost(memory, bytes);
}
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

namespace tensorcmp {
namespace {

class Gpu : public BackendTest {};

TEST_P(Gpu, ReadsDeviceMemoryAtAnyOffsetWithTheSameBits) {
  // More than one warp's worth of tiles, so that the merge kernel needs both of its steps.
  const NoisyPair pair(int64_t{67} * kTileElements + 77, 1, 4e-6);
  const size_t bytes = pair.actual.size() * 4;
  Tally from_host(ClosePlan(), 100);
  ASSERT_OK(backend().Run({{pair.Whole(from_host)}}));
  const std::vector<uint64_t> expected = Fingerprint(from_host);

  for (const std::array<int, 2> offsets : {std::array{0, 16}, {4, 1}, {0, -1}}) {
    Tally tally(ClosePlan(), 100);
    Span span = pair.Whole(tally);
    ByRole<cuda::DeviceArray<std::byte>> arrays;
    for (const Role role : {kActual, kExpected}) {
      if (offsets[role] < 0) continue;  // This one stays on the host.
      ASSERT_OK(cuda::Allocate(arrays[role], offsets[role] + bytes));
      std::byte* data = &arrays[role][offsets[role]];
      ASSERT_EQ(cudaMemcpy(data, span.data[role], bytes, cudaMemcpyHostToDevice), cudaSuccess);
      span.data[role] = data;
      span.memory[role] = Memory{.gpu = 0};
    }
    ASSERT_EQ(cudaDeviceSynchronize(), cudaSuccess);
    EXPECT_EQ(MakeCpuBackend()->Run({{span}}).code(), absl::StatusCode::kInvalidArgument);
    ASSERT_OK(backend().Run({{span}}));
    EXPECT_EQ(Fingerprint(tally), expected) << offsets[0] << ", " << offsets[1];
  }
}

TEST_P(Gpu, GoesRoundItsRingWithoutAllocating) {
  ASSERT_GT(allocations, 0);
  const int before = allocations;
  const int64_t count = (cuda::kSlotCount + 1) * cuda::kSlotBytes / 8 + 5;
  const NoisyPair pair(count, 1, 1e-4);
  Tally gpu(ClosePlan(), 40'000), cpu(ClosePlan(), 40'000);
  ASSERT_OK(backend().Run({{pair.Whole(gpu)}}));
  EXPECT_EQ(allocations, before);

  ASSERT_OK(MakeCpuBackend()->Run({{pair.Whole(cpu)}}));
  std::vector<uint64_t> got = Fingerprint(gpu), expected = Fingerprint(cpu);
  // The backends may differ in the last bits of the sums, and in nothing else.
  std::copy_n(&expected[kActualNonZero], kSumCount, &got[kActualNonZero]);
  EXPECT_EQ(got, expected);
  EXPECT_NEAR(gpu.Total().sums[kSumXR] / cpu.Total().sums[kSumXR], 1, 1e-11);
}

TEST_P(Gpu, ComparesOnTheGpuThatHoldsActualAndLeavesTheThreadsGpuAlone) {
  const int last = static_cast<int>(VisibleGpus()->size()) - 1;
  if (last == 0) GTEST_SKIP() << "there is only one GPU";
  const NoisyPair pair(int64_t{20} * kTileElements + 5, 1, 4e-6);
  const int64_t bytes = std::ssize(pair.actual) * 4;
  Tally from_host(ClosePlan(), 100);
  ASSERT_OK(backend().Run({{pair.Whole(from_host)}}));

  // One batch, with a pair for each placing.
  const std::vector<std::array<int, 2>> placings = {{last, last}, {0, last}, {last, 0}, {-1, last}};
  std::vector<Tally> tallies(placings.size(), Tally(ClosePlan(), 100));
  std::vector<std::shared_ptr<std::byte>> copies;
  std::vector<Span> batch;
  for (size_t i = 0; i < placings.size(); ++i) {
    Span& span = batch.emplace_back(pair.Whole(tallies[i]));
    for (const Role role : {kActual, kExpected}) {
      const int gpu = placings[i][role];
      if (gpu < 0) continue;
      std::byte* copy = copies.emplace_back(AllocateOnGpu(gpu, bytes).value()).get();
      ASSERT_OK(CopyWithGpu(gpu, copy, span.data[role], bytes));
      span.data[role] = copy;
      span.memory[role] = Locate(copy).value();
      EXPECT_EQ(span.memory[role].gpu, gpu);
    }
  }
  ASSERT_EQ(cudaSetDevice(0), cudaSuccess);
  ASSERT_OK(MakeAutoBackend()->Run(batch));
  const std::vector<uint64_t> expected = Fingerprint(from_host);
  for (Tally& tally : tallies) EXPECT_EQ(Fingerprint(tally), expected);
  int current = -1;
  cudaGetDevice(&current);
  EXPECT_EQ(current, 0);
}

INSTANTIATE_TEST_SUITE_P(, Gpu, testing::Values("cuda"), ParamName);

// Reads the counts that an emulator appends to CUDASIM_STATS for each launch.
class Counted : public BackendTest {
 protected:
  std::vector<nlohmann::json> LaunchesOf(std::span<const Span> batch) {
    const char* path = std::getenv("CUDASIM_STATS");
    if (path == nullptr) throw std::runtime_error("CUDASIM_STATS is not set; use ctest");
    std::ofstream(path).flush();
    EXPECT_EQ(backend().Run(batch), absl::OkStatus());
    std::vector<nlohmann::json> launches;
    std::ifstream file(path);
    for (std::string line; std::getline(file, line);)
      launches.push_back(nlohmann::json::parse(line));
    return launches;
  }
};

TEST_P(Counted, ReadsEachByteOnceIn16ByteLoads) {
  for (const double noise : {1e-7, 1.0}) {
    const NoisyPair pair(1 << 20, 1, noise);
    Tally tally(ClosePlan(), 10);
    double read = 0, wide = 0, instructions = 0;
    for (const nlohmann::json& launch : LaunchesOf({{pair.Whole(tally)}})) {
      read += launch["global_bytes_read"].get<double>();
      wide += launch["bytes_read_by_width"]["16"].get<double>();
      instructions += 32 * launch["warp_instructions"].get<double>();
    }
    const double bytes = 8 << 20;
    std::cout << "noise " << noise << ": read " << read / bytes << " times, " << wide / read
              << " of that in 16-byte loads, " << instructions / (1 << 20)
              << " PTX instructions a pair\n";
    EXPECT_GE(wide, bytes);
    EXPECT_LE(read, 1.05 * bytes);
  }
}

TEST_P(Counted, ScansManySmallPairsInOneLaunch) {
  const NoisyPair pair(1000, 1, 1e-7);
  std::vector<Tally> tallies(300, Tally(ClosePlan(), 10));
  std::vector<Span> batch(tallies.size());
  std::ranges::transform(tallies, batch.begin(), [&](Tally& tally) { return pair.Whole(tally); });
  EXPECT_EQ(LaunchesOf(batch).size(), 2);  // The scan and the merge.
}

// A card has no such counts, so there these tests do not exist.
INSTANTIATE_TEST_SUITE_P(, Counted, testing::ValuesIn(OnlyEmulated()), ParamName);
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(Counted);

}  // namespace
}  // namespace tensorcmp
