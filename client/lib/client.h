// The C++ library: one interface for comparing in this process and through a server.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>

#include "client/lib/tensor.h"
#include "core/report_builder.h"

namespace tensorcmp {

// Told now and then, on the calling thread, how many of all the pairs' elements are under way.
using Progress = std::function<void(int64_t done, int64_t total)>;

// A client may be used from several threads at once.
class Client {
 public:
  virtual ~Client() = default;

  // Returns a report with one summary for each pair, in order. A pair that fails or cannot be
  // compared is in the report; an error means that there is no report at all.
  absl::StatusOr<Report> Compare(std::span<const TensorPair> pairs, const v1::Options& options = {},
                                 const Progress& progress = {});

 protected:
  // Told how many more elements are under way.
  using Advance = std::function<void(int64_t elements)>;

  // `headers` has one for each pair, in which every tensor that exists is marked as streamed.
  virtual absl::StatusOr<Report> Run(std::span<const TensorPair> pairs,
                                     std::span<const v1::Pair> headers, const v1::Options& options,
                                     const Advance& advance) = 0;
};

// Compares in this process. MakeCpuBackend and MakeCudaBackend give the backend.
std::unique_ptr<Client> MakeLocalClient(std::shared_ptr<Backend> backend = MakeCpuBackend());

// Streams to the server at HOST:PORT or unix:PATH. It connects when it is first used, and gives up
// after a few seconds.
std::unique_ptr<Client> MakeRemoteClient(const std::string& address);

// OK if the server at `address` answers its health check as serving.
absl::Status CheckHealth(const std::string& address);

}  // namespace tensorcmp
