// Declares the C++ library's one interface for comparing in this process and through a server.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>

#include "client/lib/remote_options.h"
#include "client/lib/results.h"
#include "client/lib/tensor.h"

namespace tensorcmp {

struct Job;

// This is called now and then, on the calling thread, with how many of all the pairs' elements are
// under way. It may throw to cancel the comparison.
using Progress = std::function<void(int64_t done, int64_t total)>;

// Points to two dense arrays of one shape, in host memory.
struct DensePair {
  DType actual_type, expected_type;
  const std::byte *actual, *expected;
  int64_t count;
};

// A client may be used from several threads at once.
class Client {
 public:
  virtual ~Client() = default;

  // Returns a report with one summary for each pair, in order. A pair that fails or cannot be
  // compared is in the report; an error means that there is no report at all.
  absl::StatusOr<Report> Compare(std::span<const TensorPair> pairs, const v1::Options& options = {},
                                 const Progress& progress = {});

  // Works like Compare, for a report that may be too large for memory. `results` must be empty.
  absl::Status CompareInto(Results& results, std::span<const TensorPair> pairs,
                           const v1::Options& options = {}, const Progress& progress = {});

  // These two are fast paths for assertions, which take no metrics and make no summaries. True
  // means that Compare would pass. False means nothing: call Compare.
  virtual bool SurelyPasses(std::span<const TensorPair> /*pairs*/, const v1::Options& /*options*/,
                            const Progress& /*progress*/) {
    return false;
  }
  virtual bool SurelyPasses(std::span<const DensePair> /*pairs*/, const v1::Options& /*options*/) {
    return false;
  }

  // While the result lives, comparisons by device handle share one call, so that the server opens
  // each handle once. That call takes up one of the server's slots. The memory that it has named
  // must stay allocated as long, which the client sees to for the tensors that have an owner.
  virtual Lease KeepHandlesOpen() { return nullptr; }

  // Returns the servers' address, or "" for this process.
  virtual std::string_view address() const { return {}; }

  // Run calls this with the number of further elements that are under way.
  using Advance = std::function<void(int64_t elements)>;

 protected:
  // Answers every job. Their tensors have no faults, and their scales are small or flattened.
  virtual absl::Status Run(std::span<const Job> jobs, const v1::Options& options,
                           const Advance& advance, Results& results) = 0;
};

// Returns whether a scale or zero point is small enough to be sent whole, ahead of the elements.
inline bool FitsInHeader(const Tensor& scale) { return CountOf(scale.shape) <= 1 << 16; }

// Compares in this process, by default wherever each pair's operands are.
std::unique_ptr<Client> MakeLocalClient(std::shared_ptr<Backend> backend = MakeAutoBackend());

// Compares on the servers at HOST:PORT or unix:PATH, or at several of those with commas between
// them. GPU tensors go by handle, and the others are streamed. It connects when it is first used.
// Pairs that a lost server left unanswered are sent again. Sources are read on other threads.
std::unique_ptr<Client> MakeRemoteClient(const std::string& address,
                                         const RemoteOptions& options = {});

// Asks any one of the servers at `address`.
absl::StatusOr<v1::GetServerInfoResponse> GetServerInfo(const std::string& address,
                                                        const RemoteOptions& options = {});

// Returns OK if a server at `address` answers its health check as serving.
absl::Status CheckHealth(const std::string& address, const RemoteOptions& options = {});

}  // namespace tensorcmp
