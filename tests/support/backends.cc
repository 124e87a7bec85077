#include "tests/support/backends.h"

#include <hwy/targets.h>

#include <cstdlib>
#include <filesystem>
#include <map>

#include "kernels/cpu/scan.h"

namespace tensorcmp {
namespace {

// The targets that the processor supports and that the kernels were compiled for.
const std::map<std::string, int64_t>& SimdTargets() {
  static const auto targets = [] {
    std::map<std::string, int64_t> found;
    for (int64_t rest = hwy::SupportedTargets(); rest != 0; rest &= rest - 1) {
      const int64_t target = rest & -rest;
      hwy::SetSupportedTargetsForTest(target);
      if (std::string(cpu::InstructionSet()) == hwy::TargetName(target)) {
        found[hwy::TargetName(target)] = target;
      }
    }
    hwy::SetSupportedTargetsForTest(0);
    return found;
  }();
  return targets;
}

bool GpuIsExpected() {
#ifdef TENSORCMP_CUDA
  return std::getenv("CUDASIM") != nullptr || std::getenv("TENSORCMP_REQUIRE_GPU") != nullptr ||
         std::filesystem::exists("/dev/nvidiactl");
#else
  return false;
#endif
}

}  // namespace

std::vector<std::string> BackendNames() {
  std::vector<std::string> names = {"cuda"};
  for (const auto& [name, target] : SimdTargets()) names.push_back(name);
  if (names.size() == 1) names.emplace_back("NoTargetFound");  // SetUp then fails.
  return names;
}

std::vector<std::string> OnlyEmulated() {
  return std::vector<std::string>(std::getenv("CUDASIM") != nullptr ? 1 : 0, "cuda");
}

void RequireGpu() {
  static const absl::Status status = MakeCudaBackend(0, Claim::kAllNow).status();
  if (status.ok()) return;
  if (GpuIsExpected()) FAIL() << status;
  GTEST_SKIP() << "CUDA test skipped: " << status.message();
}

void BackendTest::SetUp() {
  if (GetParam() == "cuda") {
    RequireGpu();
    if (IsSkipped() || HasFailure()) return;
  } else {
    hwy::SetSupportedTargetsForTest(SimdTargets().at(GetParam()));
    ASSERT_EQ(cpu::InstructionSet(), GetParam());
  }
  backend_ = MakeBackend();
}

void BackendTest::TearDown() { hwy::SetSupportedTargetsForTest(0); }

std::unique_ptr<Backend> BackendTest::MakeBackend(int threads) const {
  return GetParam() == "cuda" ? MakeCudaBackend(threads, Claim::kAllNow).value()
                              : MakeCpuBackend(threads);
}

}  // namespace tensorcmp
