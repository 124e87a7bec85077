// Holds the kernels to budgets that an emulator can count, on the benchmark's data.
#include <fstream>
#include <nlohmann/json.hpp>

#include "absl/strings/str_format.h"
#include "bench/answer.h"
#include "client/lib/client.h"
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

// For all the kernels of one comparison.
struct Counts {
  double read = 0, read_wide = 0, instructions = 0, fp64 = 0, conversions = 0;
};

// These are PTX instructions for each pair. PTX spells out every abs and negation, so the fast
// loops take about half as many machine instructions, which scripts/count_instructions.py counts.
double InstructionBudget(const Pairing& pairing, Errors errors) {
  const bool is_bytes = Info(pairing.types.of[kExpected]).bits == 8;
  if (pairing.types.count > kBound) return errors == Errors::kNans ? 115 : 95;
  if (errors == Errors::kNans) return is_bytes ? 160 : 130;  // Every step takes the exact loop.
  if (errors == Errors::kIdentical) return is_bytes ? 35 : 55;
  if (errors != Errors::kNoise) return is_bytes ? 60 : 100;
  // In f16 and f8e4m3fn, some of the noise mismatches, and is counted.
  return is_bytes ? 55 : pairing.types.of[kActual] == DType::kF16 ? 80 : 60;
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
    if (host.options.rule() == v1::RULE_AUTO) {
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

TEST_P(Counted, TakesTheOtherOptionsWithinTheirInstructions) {
  constexpr int64_t kPairs = 1 << 22;  // A smaller pair gets no seeds.
  const auto each = [&](const char* name, const Workload& workload) {
    const auto pairs = static_cast<double>(workload.pairs[0].ComparedCount());
    const Counts counts = Count(workload);
    std::cout << absl::StrFormat(
        "%-22s a pair takes %.1f instructions, %.1f fp64, %.1f conversions\n", name,
        counts.instructions / pairs, counts.fp64 / pairs, counts.conversions / pairs);
    return counts.instructions / pairs;
  };
  const Workload plain = MakeOnHost(kPairings[1], Errors::kNoise, kPairs);
  EXPECT_LE(each("bf16 causal mask", WithCausalMask(plain).value()), 1.5 * each("bf16", plain));
  Workload judged = plain;
  judged.options.set_rule(v1::RULE_AUTO);
  judged.pairs[0].actual->shape = judged.pairs[0].expected->shape = {kPairs / 2048, 2048};
  EXPECT_LE(each("bf16 under auto", judged), 195);
  EXPECT_LE(each("scaled i8 against f32", MakeQuantized(HostPreparer(), kPairs).value()), 80);
  EXPECT_LE(each("bf16 rows of 8", AsLogits(plain, 8)), 400);
  EXPECT_LE(each("bf16 rows of 2^19", AsLogits(plain, 1 << 19)), 245);
}

INSTANTIATE_TEST_SUITE_P(, Counted, testing::Values("cuda"), ParamName);

}  // namespace
}  // namespace tensorcmp::bench
