// gpu_bench [LOG2_PAIRS]: times a whole comparison of GPU memory against CUB's plain sum of the
// same bytes, in turns, and checks each answer against the CPU backend's.
#include <algorithm>
#include <chrono>
#include <iostream>
#include <numeric>
#include <random>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "bench/plain_sum.h"
#include "kernels/backend.h"
#include "kernels/cuda/resources.h"

namespace tensorcmp {
namespace {

using cuda::Check;

struct Case {
  DType type;  // f32 or bf16.
  const char* data;
  float noise;
};

constexpr auto kCases = std::to_array<Case>({{DType::kF32, "rounding noise", 1e-7F},
                                             {DType::kF32, "all wrong", 1},
                                             {DType::kBf16, "rounding noise", 2e-3F},
                                             {DType::kBf16, "all wrong", 1}});

// Actual, then expected.
std::vector<uint32_t> MakeWords(const Case& c, int64_t count) {
  const int64_t size = SizeBytes(c.type);
  std::vector<uint32_t> words(2 * count * size / 4);
  auto* bytes = reinterpret_cast<std::byte*>(words.data());
  const auto store = [&](int64_t i, float value) {
    const uint32_t leading = BitCast<uint32_t>(value) >> (32 - 8 * size);
    std::memcpy(bytes + i * size, &leading, size);
  };
  std::minstd_rand random(count);
  std::uniform_real_distribution<float> uniform(-2, 2);
  for (int64_t i = 0; i < count; ++i) {
    const float value = uniform(random) * uniform(random);
    store(i, value + value * c.noise * uniform(random));
    store(count + i, value);
  }
  return words;
}

absl::StatusOr<Partial> Compare(Backend& backend, DType type, const uint32_t* words, int64_t count,
                                Memory memory) {
  Plan plan = PlanFor({{type, type}});
  plan.tolerance = {.base = Info(type).default_atol, .slope = Info(type).default_rtol};
  plan.has_worst = true;
  Tally tally(plan, 10);
  const auto* bytes = reinterpret_cast<const std::byte*>(words);
  const Span span{&tally, 0, count, {bytes, bytes + SizeBytes(type, count)}, {memory, memory}};
  TENSORCMP_RETURN_IF_ERROR(backend.Run({&span, 1}));
  return tally.Total();
}

bool Agree(const Partial& a, const Partial& b) {
  const auto place = [](const Extremum& e) { return std::pair(e.value, e.element.index); };
  return a.counts[kMismatches] == b.counts[kMismatches] &&
         std::abs(a.sums[kSumDD] - b.sums[kSumDD]) <= 1e-11 * b.sums[kSumDD] &&
         std::ranges::equal(a.extrema, b.extrema, {}, place, place);
}

double Now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

absl::Status Measure(Backend& gpu, const Case& c, int64_t count, int rounds) {
  const std::vector<uint32_t> words = MakeWords(c, count);
  const uint32_t right_sum = std::accumulate(words.begin(), words.end(), uint32_t{0});
  TENSORCMP_ASSIGN_OR_RETURN(const Partial right,
                             Compare(*MakeCpuBackend(), c.type, words.data(), count, Memory{}));

  cuda::DeviceArray<uint32_t> device;
  cuda::DeviceArray<std::byte> scratch;
  cuda::MirroredArray<uint32_t> sum;
  size_t scratch_bytes = 0;
  const auto plain_sum = [&] {
    return Check(
        PlainSum(scratch.get(), scratch_bytes, device.get(), std::ssize(words), sum.device.get()),
        "summing");
  };
  TENSORCMP_RETURN_IF_ERROR(cuda::Allocate(device, words.size()));
  TENSORCMP_RETURN_IF_ERROR(cuda::Allocate(sum, 1));
  TENSORCMP_RETURN_IF_ERROR(plain_sum());
  TENSORCMP_RETURN_IF_ERROR(cuda::Allocate(scratch, scratch_bytes));
  TENSORCMP_RETURN_IF_ERROR(Check(
      cudaMemcpy(device.get(), words.data(), words.size() * 4, cudaMemcpyHostToDevice), "copying"));

  std::vector<std::array<double, 3>> results;  // The ratio, then both rates.
  for (int round = 0; round <= rounds; ++round) {
    const double start = Now();
    TENSORCMP_RETURN_IF_ERROR(plain_sum());
    TENSORCMP_RETURN_IF_ERROR(sum.Download(1, nullptr));
    TENSORCMP_RETURN_IF_ERROR(Check(cudaDeviceSynchronize(), "summing"));
    const double middle = Now();
    TENSORCMP_ASSIGN_OR_RETURN(const Partial got,
                               Compare(gpu, c.type, device.get(), count, Memory{.gpu = 0}));
    const double ours = Now() - middle, limit = middle - start;
    if (sum.host[0] != right_sum || !Agree(got, right))
      return absl::InternalError("an answer is wrong");
    const double gigabytes = 4e-9 * static_cast<double>(words.size());
    if (round > 0) results.push_back({limit / ours, gigabytes / ours, gigabytes / limit});
  }
  std::ranges::sort(results);
  const auto [ratio, our_rate, sum_rate] = results[results.size() / 2];
  std::cout << absl::StrFormat(
                   "%-5s %-15s %.2f of a plain sum (%.2f to %.2f); %.0f against %.0f GB/s\n",
                   Info(c.type).name, c.data, ratio, results.front()[0], results.back()[0],
                   our_rate, sum_rate)
            << std::flush;
  return absl::OkStatus();
}

absl::Status Run(std::string_view argument) {
  int log2_pairs = 0;
  if (!absl::SimpleAtoi(argument, &log2_pairs) || log2_pairs < 4 || log2_pairs > 32) {
    return Invalid("LOG2_PAIRS must be from 4 to 32");
  }
  TENSORCMP_ASSIGN_OR_RETURN(const std::unique_ptr<Backend> gpu,
                             MakeCudaBackend(0, Claim::kAllNow));
  const bool emulated = std::getenv("CUDASIM") != nullptr;
  std::cout << gpu->description() << "; 2^" << log2_pairs << " pairs in GPU memory\n"
            << (emulated ? "EMULATED: these times say nothing about a GPU\n" : "");
  for (const Case& c : kCases)
    TENSORCMP_RETURN_IF_ERROR(Measure(*gpu, c, int64_t{1} << log2_pairs, emulated ? 1 : 21));
  return absl::OkStatus();
}

}  // namespace
}  // namespace tensorcmp

int main(int argc, char** argv) {
  const absl::Status status = tensorcmp::Run(argc > 1 ? argv[1] : "28");
  if (!status.ok()) std::cerr << "gpu_bench: " << status.message() << '\n';
  return status.ok() ? 0 : 1;
}
