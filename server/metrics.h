// The server's Prometheus metrics.
#pragma once

#include <memory>
#include <string>

#include "server/record.h"
#include "server/slots.h"

namespace prometheus {
class Exposer;
}

namespace tensorcmp {

// Any thread may use it. The arguments must outlive it.
class Metrics {
 public:
  Metrics(Backend& backend, const Slots& slots);
  ~Metrics();

  // Serves /metrics at HOST:PORT, and returns that with the chosen port in place of a port 0.
  absl::StatusOr<std::string> Serve(const std::string& address);

  // Counted as they happen, since one call may last for minutes.
  void CountPair(v1::Verdict verdict);
  void CountBytes(const BytesByRoute& bytes);
  void CountCall(const CallRecord& call);

 private:
  struct Series;
  std::shared_ptr<Series> series_;
  std::unique_ptr<prometheus::Exposer> exposer_;
};

}  // namespace tensorcmp
