// Holds the kernels to budgets that an emulator can count, on the benchmark's data.
#include <fstream>
#include <nlohmann/json.hpp>

#include "absl/strings/str_format.h"
#include "bench/answer.h"
#include "client/lib/client.h"
#include "core/tensor/types.h"
#include "kernels/element/code.h"
#include "kernels/element/encode.h"
#include "tests/support/backends.h"
#include "tests/support/process.h"

namespace tensorcmp::bench {
namespace {

// At least 16 MiB, so that what a launch costs whatever its size is small.
int64_t PairCount(const Pairing& pairing) {
  return Info(pairing.types.of[kExpected]).bits == 8 ? 1 << 23 : 1 << 22;
}

// An emulated GPU would take far longer to make the data.
Workload MakeOnHost(const Pairing& pairing, Errors errors, int64_t elements, int64_t tensors = 1) {
  return MakeWorkload(HostPreparer(), pairing, errors, elements, tensors).value();
}

// Returns f32 values against their own rounding to `type`, with an f8e4m3fn scale for each block of
// 16 and a global one. With packed f4e2m1, that is NVFP4.
Workload MakeBlockScaled(DType type, int64_t count) {
  constexpr int64_t kBlock = 16;
  const double largest = HighestValue(Info(type));
  Workload workload = MakeOnHost(kPairings[0], Errors::kIdentical, count);
  Tensor& actual = *workload.pairs[0].actual;
  const auto* values =
      reinterpret_cast<const float*>(workload.pairs[0].expected->source->address());
  auto* codes = reinterpret_cast<uint8_t*>(workload.block.get());
  std::fill_n(codes, count, 0);
  const auto scales = std::make_shared<std::vector<uint8_t>>();
  const double global = static_cast<float>(0.017 / largest);
  for (int64_t first = 0; first < count; first += kBlock) {
    const auto [low, high] = std::ranges::minmax(std::span(values + first, kBlock));
    scales->push_back(
        RoundToFloat(DType::kF8e4m3fn, 1.07 * std::max(-low, high) / largest / global));
    const double scale = global * ValueOf(DType::kF8e4m3fn, scales->back());
    for (int64_t i = first, bits = Info(type).bits; i < first + kBlock; ++i)
      codes[i * bits / 8] |= RoundToFloat(type, values[i] / scale) << i * bits % 8;
  }
  actual.type = type;
  const Tensor scale =
      ViewHostTensor({DType::kF8e4m3fn, {count / kBlock}, scales->data(), {}, scales}).value();
  actual.quantization = std::make_shared<Quantization>(Quantization{scale, {}, {}, global});
  return workload;
}

// For all the kernels of one comparison.
struct Counts {
  double read = 0, read_wide = 0, instructions = 0, fp64 = 0, conversions = 0;
};

// These are PTX instructions for each pair. PTX spells out every abs and negation, so the fast
// loops take about half as many machine instructions, which scripts/count_instructions.py counts.
double InstructionBudget(const Pairing& pairing, Errors errors) {
  const bool is_bytes = Info(pairing.types.of[kExpected]).bits == 8;
  if (pairing.types.count > kBound) return errors == Errors::kNans ? 115 : 95;
  if (errors == Errors::kNans) return is_bytes ? 160 : 140;  // Every step takes the exact loop.
  if (errors == Errors::kIdentical) return is_bytes ? 35 : 55;
  if (errors != Errors::kNoise) return is_bytes ? 50 : 75;
  // In f16 and f8e4m3fn, some of the noise mismatches, and is counted.
  if (pairing.types.of[kExpected] == DType::kBf16) return 36;
  return is_bytes ? 50 : pairing.types.of[kActual] == DType::kF16 ? 75 : 60;
}

class Counted : public BackendTest {
 protected:
  void SetUp() override {
    if (OnlyEmulated().empty()) GTEST_SKIP() << "CUDA test skipped: only the emulator counts";
    BackendTest::SetUp();
  }

  Counts Count(const Workload& host) {
    const std::string path = Variable("CUDASIM_STATS");
    const Workload resident = CopyTo(GpuPreparer(), host).value();
    std::ofstream(path).flush();
    const absl::StatusOr<Report> report =
        MakeLocalClient()->Compare(resident.pairs, resident.options);
    const auto& quantization = host.pairs[0].actual->quantization;
    if (host.options.rule() == v1::RULE_AUTO ||
        (quantization && !quantization->scale.shape.empty())) {
      EXPECT_EQ(report.value().verdict(), v1::VERDICT_PASS);
    } else {
      EXPECT_EQ(Answer::Of(host)->Check(report), absl::OkStatus());
    }
    Counts counts;
    std::ifstream file(path);
    for (std::string line; std::getline(file, line);) {
      const auto launch = nlohmann::json::parse(line);
      counts.read += launch["global_bytes_read"].get<double>();
      counts.read_wide += launch["bytes_read_by_width"]["16"].get<double>();
      counts.instructions += 32 * launch["warp_instructions"].get<double>();
      counts.fp64 += launch["fp64"].get<double>();
      counts.conversions += launch["fp64_conversions"].get<double>();
    }
    return counts;
  }

  void ExpectWithin(const std::string& name, const Workload& workload, double most_reads,
                    double most_instructions) {
    double pairs = 0;
    for (const TensorPair& pair : workload.pairs)
      pairs += static_cast<double>(pair.ComparedCount());
    const Counts counts = Count(workload);
    const double reads = counts.read / static_cast<double>(workload.size_bytes);
    std::cout << absl::StrFormat(
        "%-22s read %.3f times, %.1f%% in 16-byte loads; a pair takes %.1f instructions, "
        "%.1f fp64, %.1f conversions\n",
        name, reads, 100 * counts.read_wide / counts.read, counts.instructions / pairs,
        counts.fp64 / pairs, counts.conversions / pairs);
    SCOPED_TRACE(name);
    EXPECT_GE(reads, 1);
    EXPECT_LE(reads, most_reads);
    EXPECT_GE(counts.read_wide, 0.95 * counts.read);
    EXPECT_LE(counts.instructions / pairs, most_instructions);
  }
};

TEST_P(Counted, ReadsEachByteOnceWithinItsInstructions) {
  for (const Pairing& pairing : kPairings) {
    for (const Errors errors : ErrorsOf(pairing)) {
      ExpectWithin(absl::StrCat(pairing.name, " ", kErrorNames[static_cast<size_t>(errors)]),
                   MakeOnHost(pairing, errors, PairCount(pairing)), 1.05,
                   InstructionBudget(pairing, errors));
    }
  }
}

TEST_P(Counted, TakesARealModelsLayersWithinItsInstructions) {
  ExpectWithin("bf16-f32 layers", LoadLayers(Variable("TENSORCMP_LAYERS")).value(), 1.1, 110);
}

// Compiled for Turing, whose fp64 is slow, they are held to their fp64 instructions instead.
TEST_P(Counted, TakesTheOtherOptionsWithinTheirInstructions) {
  constexpr int64_t kPairs = 1 << 22;  // A smaller pair gets no seeds.
  const bool is_turing = absl::NullSafeStringView(std::getenv("CUDASIM_ARCH")) == "75";
  const auto check = [&](const char* name, const Workload& workload, double most,
                         double most_fp64) {
    const auto pairs = static_cast<double>(workload.pairs[0].ComparedCount());
    const Counts counts = Count(workload);
    std::cout << absl::StrFormat(
        "%-22s a pair takes %.1f instructions, %.1f fp64, %.1f conversions\n", name,
        counts.instructions / pairs, counts.fp64 / pairs, counts.conversions / pairs);
    EXPECT_LE((is_turing ? counts.fp64 : counts.instructions) / pairs, is_turing ? most_fp64 : most)
        << name;
  };
  const Workload plain = MakeOnHost(kPairings[1], Errors::kNoise, kPairs);
  check("bf16", plain, 36, 2.5);
  check("bf16 causal mask", WithCausalMask(plain).value(), 55, 2.5);
  Workload judged = plain;
  judged.options.set_rule(v1::RULE_AUTO);
  judged.pairs[0].actual->shape = judged.pairs[0].expected->shape = {kPairs / 2048, 2048};
  check("bf16 under auto", judged, 175, 4);
  check("scaled i8 against f32", MakeQuantized(HostPreparer(), kPairs).value(), 80, 3);
  check("scaled f8e4m3fn", MakeBlockScaled(DType::kF8e4m3fn, kPairs), 115, 4.5);
  check("NVFP4", MakeBlockScaled(DType::kF4e2m1x2, kPairs), 120, 5);
  check("bf16 rows of 8", AsLogits(plain, 8), 380, 7.5);
  check("bf16 rows of 2^19", AsLogits(plain, 1 << 19), 220, 2.5);
}

INSTANTIATE_TEST_SUITE_P(, Counted, testing::Values("cuda"), ParamName);

}  // namespace
}  // namespace tensorcmp::bench
