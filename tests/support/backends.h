// Runs one suite on the CUDA backend and on every SIMD target that this machine has.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <memory>
#include <string>
#include <vector>

#include "kernels/backend.h"

namespace tensorcmp {

#define ASSERT_OK(...) ASSERT_EQ((__VA_ARGS__), absl::OkStatus())

#ifdef TENSORCMP_SANITIZED
inline constexpr bool kIsSanitized = true;
#else
inline constexpr bool kIsSanitized = false;
#endif
// A sanitizer's own memory says nothing about ours.
inline constexpr bool kMemoryIsOurs = !kIsSanitized;

// "cuda", then the SIMD targets.
std::vector<std::string> BackendNames();

// "cuda" under the emulator, and otherwise nothing, for suites that a card cannot run.
std::vector<std::string> OnlyEmulated();

// Skips the test where there is no GPU. Where there should be one, it fails the test instead.
void RequireGpu();

class BackendTest : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override;
  void TearDown() override;

  std::unique_ptr<Backend> MakeBackend(int threads = 0) const;
  Backend& backend() { return *backend_; }

 private:
  std::unique_ptr<Backend> backend_;
};

inline std::string ParamName(const testing::TestParamInfo<std::string>& info) { return info.param; }

}  // namespace tensorcmp
