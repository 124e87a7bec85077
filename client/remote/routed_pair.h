// Chooses how one pair's operands get to a server, and what to try when a route fails.
#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "client/lib/client.h"
#include "client/lib/job.h"
#include "client/remote/client_stream.h"
#include "client/remote/routes.h"

namespace tensorcmp {

struct PreparedPair {
  v1::Pair header;
  std::vector<HeldMemory> held;  // These keep alive the GPU memory that the header names.
  int64_t copied_bytes = 0;
  std::optional<Tensor> mask;        // A streamed mask is bool, and has the pair's shape.
  std::optional<v1::Error> refusal;  // It is set if an operand has no route left.
};

class RoutedPair {
 public:
  // The job's pair must outlive it.
  RoutedPair(const Job& job, const RemoteOptions& options);

  const Job& job() const { return job_; }
  const TensorPair& pair() const { return *job_.pair; }
  bool UsesRoute(v1::Route route) const { return std::ranges::count(routes_, route) > 0; }
  bool SharesGpusWith(const v1::GetServerInfoResponse& server) const;
  // Falls back to a stream for the operands whose handles this server could not open.
  void AdaptTo(const v1::GetServerInfoResponse& server);
  // Exports and copies what the current routes need, falling back where that fails. Handles and
  // paths mean something on one machine alone, so a second machine gets streams.
  PreparedPair Prepare(const Admission& server);
  // Call this before the header is sent, for an operand that has just been sent to the store.
  void NoteUpload(int role) { store_tries_[role] = kStoreTries; }
  // Moves an operand that the server could not open to its next route. True means resend.
  bool Reroute(const v1::Summary& summary);
  // Adds what only the client knows of the routes.
  void Annotate(v1::Summary& summary) const;

 private:
  // A reference may be evicted between the lookup and its use, but hardly so often.
  static constexpr uint8_t kStoreTries = 3;

  RouteQuery Query(int role) const;
  void PrepareStreamedMask(PreparedPair& prepared) const;
  void FallBack(int role, v1::Route next, const absl::Status& cause);

  Job job_;
  std::optional<size_t> machine_;  // It is a hash of the machine's ID.
  bool may_fall_back_, wants_file_ranges_, wants_expected_ranges_;
  ByRole<uint8_t> store_tries_{};
  ByRole<v1::Route> routes_{};
  std::vector<std::string> fallbacks_;
  HeapOptional<v1::Error> refusal_;
};

// Returns OK if the server would take this caller's handle to memory on the GPU with this ordinal.
absl::Status CheckServerSharesGpu(int gpu, const v1::GetServerInfoResponse& server);

absl::Status CheckServerOffers(v1::Route route, const v1::GetServerInfoResponse& server);

}  // namespace tensorcmp
