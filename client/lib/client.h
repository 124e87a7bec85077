// The C++ library: one interface for comparing in this process and through a server.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <span>
#include <string>

#include "client/lib/tensor.h"
#include "core/report_builder.h"

namespace tensorcmp {

// Told now and then, on the calling thread, how many of all the pairs' elements are under way.
// It may throw, to give the comparison up.
using Progress = std::function<void(int64_t done, int64_t total)>;

// Two dense arrays of one shape, in host memory.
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

  // A short cut for assertions on many small tensors, whose summaries cost more than their
  // elements. True means that Compare would pass. False means nothing: call Compare.
  virtual bool SurelyPasses(std::span<const DensePair> /*pairs*/, const v1::Options& /*options*/) {
    return false;
  }

  // Told how many more elements are under way.
  using Advance = std::function<void(int64_t elements)>;

 protected:
  // Marks every tensor that exists as streamed.
  static v1::Pair MakeHeader(const TensorPair& pair, int64_t id);

  virtual absl::StatusOr<Report> Run(std::span<const TensorPair> pairs, const v1::Options& options,
                                     const Advance& advance) = 0;
};

// Compares in this process, by default wherever each pair's operands are.
std::unique_ptr<Client> MakeLocalClient(std::shared_ptr<Backend> backend = MakeAutoBackend());

struct RemoteOptions {
  // Lets the server read tensors that are in files by itself. It must allow their folders.
  bool file_ranges = false;
  // Lets a tensor that cannot go by handle go as a device copy or a stream, and one that is no
  // plain range of a file go as a stream. Otherwise its pair is an error.
  bool fallback = true;
  // Device copies live until their call ends, so past this much the other pairs get a new call.
  int64_t copy_bytes_per_call = 256 << 20;
  // How long to keep trying a server that has no free slot or no free GPU memory.
  std::chrono::milliseconds patience = std::chrono::minutes(1);
};

// Compares on the server at HOST:PORT or unix:PATH. GPU tensors go by handle, and the others are
// streamed. It connects when it is first used, and gives up after a few seconds.
std::unique_ptr<Client> MakeRemoteClient(const std::string& address,
                                         const RemoteOptions& options = {});

absl::StatusOr<v1::GetServerInfoResponse> GetServerInfo(const std::string& address);

// OK if the server at `address` answers its health check as serving.
absl::Status CheckHealth(const std::string& address);

}  // namespace tensorcmp
