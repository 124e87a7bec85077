// Counts and serves the server's Prometheus metrics.
#pragma once

#include <memory>
#include <string>

#include "server/record.h"
#include "server/slots.h"
#include "server/store.h"

namespace prometheus {
class Exposer;
}

namespace tensorcmp {

// The class is thread-safe. The constructor's arguments must outlive it.
class Metrics {
 public:
  // `store` may be null.
  Metrics(Backend& backend, const Slots& slots, const Store* store);
  ~Metrics();

  // Serves /metrics at HOST:PORT, and returns that with the chosen port in place of a port 0.
  absl::StatusOr<std::string> Serve(const std::string& address);

  // Pairs and bytes are counted as they go by, since one call may last for minutes.
  void CountPair(v1::Verdict verdict);
  void CountBytes(const BytesByRoute& bytes);
  void CountUpload(int64_t bytes);
  void CountCall(const CallRecord& call);

 private:
  struct Series;
  std::shared_ptr<Series> series_;
  std::unique_ptr<prometheus::Exposer> exposer_;
};

}  // namespace tensorcmp
