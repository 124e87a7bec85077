// Pairs with known reports, for tests that disturb the servers that compare them.
#pragma once

#include <cstdlib>

#include "client/lib/client.h"
#include "tests/support/data.h"
#include "tests/support/process.h"

namespace tensorcmp {

// The full size with TENSORCMP_LONG set, and otherwise one that suits every test run.
inline int ShortOrLong(int short_form, int long_form) {
  return std::getenv("TENSORCMP_LONG") != nullptr ? long_form : short_form;
}

// f32 pairs that view two shared arrays, each from its own offset. So no two have the same
// summary, and some fail.
class Workload {
 public:
  Workload(int pair_count, int64_t elements);

  const std::vector<TensorPair>& pairs() const { return pairs_; }
  // The same pairs, with `hook` called whenever pair `index` is read.
  std::vector<TensorPair> Hooked(size_t index, std::function<void()> hook) const;

 private:
  std::vector<float> actual_, expected_;
  std::vector<TensorPair> pairs_;
};

// WithoutRoutes of the report, or else the error's text.
std::string Answer(Client& client, std::span<const TensorPair> pairs);

bool IsIdle(const ServerProcess& server);

}  // namespace tensorcmp
