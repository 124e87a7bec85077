// What is particular to the CUDA backend: device and pinned memory, allocations and tuning.
#include <atomic>

#include "kernels/cuda/context.h"
#include "kernels/cuda/resources.h"
#include "kernels/cuda/tuning.h"
#include "tests/kernels/noise.h"
#include "tests/support/backends.h"

namespace {
int allocations = 0;
size_t device_bytes = 0, pinned_bytes = 0;

decltype(&cuPointerGetAttribute) get_attribute = nullptr;
std::atomic<int> pointer_queries = 0, failed_pointer_queries = 0;

CUresult CountPointerQuery(void* value, CUpointer_attribute attribute, CUdeviceptr pointer) {
  const CUresult result = get_attribute(value, attribute, pointer);
  ++pointer_queries;
  failed_pointer_queries += result != CUDA_SUCCESS;
  return result;
}
}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the linker's names.
extern "C" {
cudaError_t __real_cudaMalloc(void** memory, size_t bytes);
cudaError_t __real_cudaMallocHost(void** memory, size_t bytes);
cudaError_t __wrap_cudaMalloc(void** memory, size_t bytes) {
  ++allocations;
  device_bytes += bytes;
  return __real_cudaMalloc(memory, bytes);
}
cudaError_t __wrap_cudaMallocHost(void** memory, size_t bytes) {
  ++allocations;
  pinned_bytes += bytes;
  return __real_cudaMallocHost(memory, bytes);
}
decltype(cudaGetDriverEntryPointByVersion) __real_cudaGetDriverEntryPointByVersion;
cudaError_t __wrap_cudaGetDriverEntryPointByVersion(const char* name, void** function,
                                                    unsigned version, unsigned long long flags,
                                                    cudaDriverEntryPointQueryResult* result) {
  const cudaError_t error =
      __real_cudaGetDriverEntryPointByVersion(name, function, version, flags, result);
  if (error == cudaSuccess && std::string_view(name) == "cuPointerGetAttribute") {
    get_attribute = reinterpret_cast<decltype(get_attribute)>(*function);
    *function = reinterpret_cast<void*>(CountPointerQuery);
  }
  return error;
}
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

namespace tensorcmp {
namespace {

class CudaBackend : public BackendTest {};

TEST_P(CudaBackend, ReadsDeviceMemoryAtAnyOffsetWithTheSameBits) {
  // More than one warp's worth of tiles, so that the merge kernel needs both of its steps.
  const NoisyPair pair(int64_t{67} * kTileElements + 77, 1, 4e-6);
  const size_t bytes = pair.actual.size() * 4;
  MetricsTally from_host(ClosePlan(), 100);
  ASSERT_OK(backend().Run({{pair.Whole(from_host)}}));
  const std::vector<uint64_t> expected = Fingerprint(from_host);

  for (const std::array<int, 2> offsets : {std::array{0, 16}, {4, 1}, {0, -1}}) {
    MetricsTally tally(ClosePlan(), 100);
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

// From the host, no slice is longer than a group, and the host merges the tiles.
TEST_P(CudaBackend, MergesAndListsAResidentSliceOfSeveralGroupsWithTheSameBits) {
  NoisyPair pair(int64_t{2} * cuda::kGroupTiles * kTileElements + 77, 1, 1e-9);
  for (size_t i = 70'001; i < pair.actual.size(); i += 70'001)
    pair.actual[i] = 3, pair.expected[i] = 1;
  MetricsTally from_host(ClosePlan(), 50), resident(ClosePlan(), 50);
  ASSERT_OK(backend().Run({{pair.Whole(from_host)}}));
  Span span = pair.Whole(resident);
  std::vector<std::shared_ptr<std::byte>> copies;
  for (const Role side : kSides) {
    std::byte* copy = copies.emplace_back(AllocateOnGpu(0, 4 * span.count).value()).get();
    ASSERT_OK(CopyWithGpu(0, copy, span.data[side], 4 * span.count));
    span.data[side] = copy, span.memory[side] = Memory{.gpu = 0};
  }
  ASSERT_OK(backend().Run({{span}}));
  EXPECT_EQ(resident.Total().counts[kMismatches], 59);
  EXPECT_EQ(resident.Total().extrema[kMaxAbs].element.index, 70'001);
  EXPECT_EQ(Fingerprint(resident), Fingerprint(from_host));
}

// The rows are read in place if they are aligned, copied if all are out alike, and else gathered.
TEST_P(CudaBackend, ReadsAViewOfLongRowsWithTheBitsOfADenseCopy) {
  constexpr int64_t kRow = 32 * kTileElements, kRows = 2;
  const NoisyPair pair(kRows * kRow, 1, 4e-6);
  MetricsTally dense(ClosePlan(), 100);
  ASSERT_OK(backend().Run({{pair.Whole(dense)}}));
  const std::vector<uint64_t> expected = Fingerprint(dense);
  const auto memory = AllocateOnGpu(0, 4 * kRows * (kRow + 8)).value();
  for (const auto [offset, gap] : {std::pair{0, 16}, {4, 16}, {0, 4}}) {
    const Layout layout{4, 2, {{{kRows, 4 * kRow + gap}, {kRow, 4}}}};
    const StridedArray view{memory.get() + offset, layout};
    for (int64_t at = 0; at < kRows * kRow; at += kRow) {
      ASSERT_OK(
          CopyWithGpu(0, memory.get() + offset + layout.OffsetOf(at), &pair.actual[at], 4 * kRow));
    }
    MetricsTally tally(ClosePlan(), 100);
    Span span = pair.Whole(tally);
    span.data[kActual] = view.origin, span.strided[kActual] = &view, span.memory[kActual].gpu = 0;
    ASSERT_OK(backend().Run({{span}}));
    EXPECT_EQ(Fingerprint(tally), expected) << offset << ", " << gap;
  }
}

TEST_P(CudaBackend, MergesTilesOfOtherRangesWithTheSameBits) {
  constexpr int64_t kCount = 5 * kTileElements + 9;
  std::vector<double> actual(kCount), expected(kCount);
  for (int64_t i = 0; i < kCount; ++i) {
    expected[i] = std::ldexp(1 + i % 7, i / kTileElements == 2 ? 700 : -700);
    actual[i] = expected[i] * (i % 5000 == 1 ? 1.5 : 1);
  }
  Plan plan = PlanFor({{DType::kF64, DType::kF64}});
  plan.tolerance = {.slope = 0.1};
  const auto run = [&](Backend& on) {
    MetricsTally tally(plan, 100);
    const auto bytes = [](const auto& values) { return std::as_bytes(std::span(values)).data(); };
    EXPECT_EQ(on.Run({{Span{&tally, 0, kCount, {bytes(actual), bytes(expected)}}}}),
              absl::OkStatus());
    EXPECT_EQ(tally.Total().ranges, (Ranges{1, 1, 1}));
    return Fingerprint(tally);
  };
  EXPECT_EQ(run(*MakeCudaBackend(0, Claim::kOnFirstUse, {.small_tiles = 0}).value()),
            run(backend()));
}

TEST_P(CudaBackend, GoesRoundItsRingWithoutAllocating) {
  ASSERT_GT(allocations, 0);
  const int before = allocations;
  const int64_t count = (cuda::Tuning{}.slot_count + 1) * cuda::Tuning{}.slot_bytes / 8 + 5;
  const NoisyPair pair(count, 1, 1e-4);
  MetricsTally gpu(ClosePlan(), 40'000), cpu(ClosePlan(), 40'000);
  ASSERT_OK(backend().Run({{pair.Whole(gpu)}}));
  EXPECT_EQ(allocations, before);

  ASSERT_OK(MakeCpuBackend()->Run({{pair.Whole(cpu)}}));
  std::vector<uint64_t> got = Fingerprint(gpu), expected = Fingerprint(cpu);
  // The backends may differ in the last bits of the sums, and in nothing else.
  std::copy_n(&expected[kActualNonZero], kSumCount, &got[kActualNonZero]);
  EXPECT_EQ(got, expected);
  EXPECT_NEAR(gpu.Total().sums[kSumXR] / cpu.Total().sums[kSumXR], 1, 1e-11);
}

TEST_P(CudaBackend, TakesUnder64MiBOfEachKindOfMemory) {
  device_bytes = pinned_bytes = 0;
  const NoisyPair pair(1000, 1, 1e-4);
  MetricsTally tally(ClosePlan(), 10);
  ASSERT_OK(MakeCudaBackend().value()->Run({{pair.Whole(tally)}}));
  std::cout << (device_bytes >> 20) << " MiB on the GPU, " << (pinned_bytes >> 20) << " pinned\n";
  for (const size_t bytes : {device_bytes, pinned_bytes}) {
    EXPECT_GT(bytes, 0);
    EXPECT_LT(bytes, 64 << 20);
  }
}

TEST_P(CudaBackend, GivesTheSameBitsForAnyTuningAndFromPinnedMemory) {
  NoisyPair pair(int64_t{70} * kTileElements + 300, 1, 4e-6);
  // Equal errors far apart, of which the pre-pass may see any.
  for (size_t i = 40'000; i < pair.actual.size(); i += 61) pair.actual[i] = 3, pair.expected[i] = 1;
  MetricsTally usual(ClosePlan(), 100);
  ASSERT_OK(backend().Run({{pair.Whole(usual)}}));
  EXPECT_EQ(usual.Total().extrema[kMaxRel].element.index, 40'000);
  const std::vector<uint64_t> expected = Fingerprint(usual);

  cuda::PinnedArray<float> pinned;
  ASSERT_OK(cuda::Allocate(pinned, pair.actual.size() + 1));
  std::ranges::copy(pair.actual, &pinned[1]);
  for (const cuda::Tuning& tuning :
       {cuda::Tuning{
            .tiles_per_sample = 1, .small_tiles = 0, .slot_count = 1, .copy_bytes = 50'001},
        {.slot_tiles = 256, .slot_count = 4, .slot_bytes = 256 << 10},
        {.sampled_runs = 2, .small_tiles = 0}}) {
    MetricsTally tally(ClosePlan(), 100);
    Span span = pair.Whole(tally);
    span.data[kActual] = reinterpret_cast<const std::byte*>(&pinned[1]);
    ASSERT_OK(MakeCudaBackend(0, Claim::kOnFirstUse, tuning).value()->Run({{span}}));
    EXPECT_EQ(Fingerprint(tally), expected) << tuning.slot_count;
  }
}

// compute-sanitizer counts every call that fails as an error.
TEST_P(CudaBackend, TellsPinnedFromPageableMemoryWithNoCallThatFails) {
  constexpr int64_t kBytes = 2 << 20;
  const cuda::ContextScope context(0);
  cuda::PinnedArray<std::byte> pinned;
  ASSERT_OK(cuda::Allocate(pinned, kBytes));
  const std::vector<std::byte> pageable(kBytes);
  pointer_queries = failed_pointer_queries = 0;
  EXPECT_TRUE(cuda::IsPinned(&pinned[1], kBytes - 1));
  EXPECT_FALSE(cuda::IsPinned(&pinned[1], int64_t{1} << 40));
  EXPECT_FALSE(cuda::IsPinned(pageable.data(), kBytes));
  EXPECT_GT(pointer_queries, 0);
  EXPECT_EQ(failed_pointer_queries, 0);
}

TEST_P(CudaBackend, ComparesOnTheGpuThatHoldsActualAndLeavesTheThreadsGpuAlone) {
  const int last = static_cast<int>(VisibleGpus()->size()) - 1;
  if (last == 0) GTEST_SKIP() << "there is only one GPU";
  const NoisyPair pair(int64_t{20} * kTileElements + 5, 1, 4e-6);
  const int64_t bytes = std::ssize(pair.actual) * 4;
  MetricsTally from_host(ClosePlan(), 100);
  ASSERT_OK(backend().Run({{pair.Whole(from_host)}}));

  // One batch, with a pair for each placing.
  const std::vector<std::array<int, 2>> placings = {{last, last}, {0, last}, {last, 0}, {-1, last}};
  std::vector<MetricsTally> tallies;
  while (tallies.size() < placings.size()) tallies.emplace_back(ClosePlan(), 100);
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
  for (MetricsTally& tally : tallies) EXPECT_EQ(Fingerprint(tally), expected);
  int current = -1;
  cudaGetDevice(&current);
  EXPECT_EQ(current, 0);
}

INSTANTIATE_TEST_SUITE_P(, CudaBackend, testing::Values("cuda"), ParamName);

}  // namespace
}  // namespace tensorcmp
