#include "tests/farm/workload.h"

#include <random>

#include "tests/support/hooked_source.h"

namespace tensorcmp {
namespace {

constexpr int64_t kStagger = 1009;

}  // namespace

Workload::Workload(int pair_count, int64_t elements) {
  std::minstd_rand random(1);
  for (int64_t i = 0; i < elements + kStagger * pair_count; ++i) {
    expected_.push_back(static_cast<float>(random() % 2001) - 1000);
    actual_.push_back(expected_.back() * (1 + 0x1p-22F) + (i % 100'003 == 7 ? 0.5F : 0.0F));
  }
  for (int i = 0; i < pair_count; ++i) {
    pairs_.push_back({absl::StrCat("layer", i),
                      ViewHostTensor({DType::kF32, {elements}, &actual_[kStagger * i]}).value(),
                      ViewHostTensor({DType::kF32, {elements}, &expected_[kStagger * i]}).value()});
  }
}

std::vector<TensorPair> Workload::Hooked(size_t index, std::function<void()> hook) const {
  std::vector<TensorPair> pairs = pairs_;
  BeforeEachRead(*pairs[index].actual, std::move(hook));
  return pairs;
}

std::string Answer(Client& client, std::span<const TensorPair> pairs) {
  const absl::StatusOr<Report> report = client.Compare(pairs);
  return report.ok() ? WithoutRoutes(*report) : report.status().ToString();
}

bool IsIdle(const ServerProcess& server) {
  const v1::GetServerInfoResponse info = GetServerInfo(server.socket()).value();
  return info.free_slot_count() == info.limits().slot_count();
}

}  // namespace tensorcmp
