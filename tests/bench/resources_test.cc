// What the compiler made of the kernels, as cuobjdump tells it.
#include <regex>

#include "kernels/cuda/launch.h"
#include "tests/support/backends.h"
#include "tests/support/process.h"

namespace tensorcmp {
namespace {

struct Usage {
  std::string kernel;
  int registers, stack_bytes, shared_bytes;
};

std::vector<Usage> UsageOnHopper() {
  const std::string tool = Variable("CUOBJDUMP");
  const std::string text =
      Process({tool, "-res-usage", "-arch", "sm_90", ProgramPath("tensorcmp-server")}).Wait().out;
  const std::regex entry(R"(Function (\S+):\s+REG:(\d+) STACK:(\d+) SHARED:(\d+))");
  std::vector<Usage> all;
  for (std::sregex_iterator it(text.begin(), text.end(), entry), end; it != end; ++it) {
    all.push_back(
        {it->str(1), std::stoi(it->str(2)), std::stoi(it->str(3)), std::stoi(it->str(4))});
  }
  return all;
}

TEST(Kernels, NeverSpillAndKeep32KiBInFlightOnEachSm) {
  // The steps of every pairing, so that each kernel is held to the worst of them.
  int least_step = 1 << 30;
  for (const TypeInfo& actual : kPlainTypes) {
    for (const TypeInfo& expected : kPlainTypes) {
      for (const ElementTest test : {ElementTest::kTolerance, ElementTest::kDotProduct}) {
        Plan plan = PlanFor({{actual.type, expected.type, DType::kF64}});
        plan.test = test;
        const cuda::ScanKernel kernel = cuda::ScanKernelFor(plan);
        least_step = std::min(least_step, kernel.step_bytes);
      }
    }
  }
  int scans = 0;
  for (const Usage& usage : UsageOnHopper()) {
    // A lane's histogram is indexed at run time, and so cannot be in registers.
    const bool has_histogram = usage.kernel.find("ErrorScan") != std::string::npos;
    EXPECT_EQ(usage.stack_bytes, has_histogram ? sizeof(ErrorScan) : 0) << usage.kernel;
    if (usage.kernel.find("TunedFormat") == std::string::npos) continue;
    ++scans;
    // An SM has four sets of 16,384 registers, given out 256 at a time, and 228 KiB.
    const int by_registers = 4 * (16384 / ((usage.registers + 7) / 8 * 256));
    const int warps = std::min(by_registers, (228 << 10) / usage.shared_bytes);
    EXPECT_GE(warps * least_step, 32 << 10) << usage.kernel;
  }
  EXPECT_GE(scans, 20);
}

}  // namespace
}  // namespace tensorcmp
